"""Deal files as people type and save them."""

import pytest

from war_env import InputError, Rules
from war_env.arena.deal_file import read_deal

DEAL = ["10D", "AS", "2C"], ["KH", "3C"]


@pytest.fixture
def read(tmp_path):
    def read(content, rules=None):
        path = tmp_path / "deal.txt"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_deal(path, rules)

    return read


@pytest.mark.parametrize(
    "content",
    [
        "10D AS 2C\nKH 3C\n",
        "TD,AS,2C\nKH,3C,",
        "td; as; 2c\nkh;3c",
        "10♦ A♠ 2♣\nK♥\ufe0f\t3♣",
        "10D\xa0AS  2C \rKH 3C\r",
        '"10D","AS","2C"\n,,\n"KH","3C",""',
        "\ufeff# a deal\r\n\r\n10D AS 2C # seat 0\r\n   \r\nKH 3C\r\n\r\n",
        "3\n10D\nAS\n2C\n2\nKH\n3C\n",
        "\ufeff3 # cards\r\n10D, AS, 2C\r\n\r\n2;\r\nKH 3C",
        "10♦ AS 2C\r\nKH 3C".encode("utf-16"),
        "# café\n10D AS 2C\nKH 3C".encode("cp1252"),
        "\ufeffsep=;\r\n10D;AS;2C\r\nKH;3C;",
        "sep=:\n10D:AS:2C\nKH:3C",
        "A War deal\nGame 7, 2024-05-01\n\n10D AS 2C\nKH 3C\nfrom a friend",
        "Player 1\n10D AS 2C\nPlayer 2\nKH 3C",
        'first,second,third,remarks\n10D,AS,2C,ok\nKH,3C,,"only 2 cards, alas"',
        "10D AS 2C\ta strong pile\nKH 3C",
        "10D,AS,2C\nKH,3C,short",
        "Player 1,10D,AS,2C\nBob,KH,3C",
        "My deal\n3;count\n10D;top\nAS\n2C\n2;count\nKH\n3C",
        "10D,AS,2.0\nKH,3.00E+00",
        "Player 1: 10D AS 2C\nPlayer 2: KH 3C",
        "Seed: 7\nDate: 10/12/2024\nSeat 0:10D,AS,2C\nSeat 1:KH,3C\nWinner: 2",
        "Player 2: KH 3C\nPlayer 1: 10D AS 2C",
        "Zoë: 10♦ A♠ 2♣\nAl: K♥ 3♣",
        "Player B's deck (2 cards): KH 3C\nPlayer A's deck (3 cards): 10D AS 2C",
        "p1 = ['10D', 'AS', '2C']\np2 = ['KH', '3C']",
        "Player one - 10D AS\n  2C\nPlayer two - KH\n  3C",
        "Player 2:\n2\nKH\n3C\nPlayer 1:\n3\n10D\nAS\n2C",
        '"Player 1:","10D","AS","2C"\r\n"Player 2:","KH","3C",""',
    ],
)
def test_every_spelling_gives_the_clean_deal(read, content):
    assert read(content) == DEAL


@pytest.mark.parametrize(
    ("content", "deal"),
    [
        ("2 K 7\n4 3 8", (["2C", "KC", "7C"], ["4C", "3C", "8C"])),
        ("14 a 10\nAC 11", (["AD", "AH", "10C"], ["AC", "JC"])),
        ("3\n2 4", (["3C"], ["2C", "4C"])),
        ("2\n3 4", (["2C"], ["3C", "4C"])),
        ("Player 1: 3\nPlayer 2: 2 4", (["3C"], ["2C", "4C"])),
        ("2\n2", (["2C"], ["2D"])),
        ("2\n3\n2\n2\n2\n4", (["3C", "2C"], ["2D", "4C"])),
        ("1\n2\n2\n3 4", (["2C"], ["3C", "4C"])),
    ],
)
def test_ranks_alone_and_counts_are_told_apart(read, content, deal):
    assert read(content) == deal


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("# nothing\n", "holds no cards"),
        ("# two\r\nAS\r\n\r\nKH 1X", "line 4: unknown card '1X'"),
        ("AS 10 D\nKH", "line 1: unknown card 'D'"),
        ("Seat 0: AS 1X\nSeat 1: KH", "line 1: unknown card '1X'"),
        ("Seat 1: AS\nSeat 1: KH", "line 2: this pile is labelled for the same seat as line 1"),
        ("Ann: 2 3\nBob: 4 5\nScore: 6 7", "line 3: '6' starts a third pile"),
        ("Seed: 7\nAnn: 2 3", "line 1: unknown card 'Seed:'"),
        ("AS: 2 3\nKH 4", "line 1: unknown card 'AS:'"),
        ("Player 2 3 4\nPlayer 1 5 6", "line 1: unknown card 'Player'"),
        ("Turn,Seat 0,Seat 1\n,2,4\n,K,3", "line 1: write the piles as two lines"),
        ("TD AS\nKH 10d", "line 2: card '10d' is repeated"),
        ("AS KH", "line 1: 'AS' starts the only pile"),
        ("AS\nKH\n2C", "line 3: '2C' starts a third pile"),
        ("1\nAS\nKH\n1\n2C", "line 3: 'KH' is beyond the count of 1 on line 1"),
        ("2\nAS\n1\n2C", "line 1: the count is 2, but line 3 has '1'"),
        ("1\nAS\n2\n2C", "line 3: the count is 2, but the file ends"),
        ("1\nAS\n", "line 2: the file ends without a second pile"),
        ("0\n1\nAS", "line 1: a pile cannot have 0 cards"),
        ("1\nAS\n1\nKH\n1\n2C", "line 5: '1' follows both piles"),
        ("1\nAS\n1\nKX", "line 4: unknown card 'KX'"),
        ("A A A\nA 14", "line 2: card '14' is repeated in the deal too often"),
        ("A\n2 K 7\n4 3 8", "Line 1 could be either cards or a remark"),
        ("2 K 7 nice\n4 3 8", "line 1: unknown card 'nice', so the line could be either"),
        ("Alice 2\nBob 3", "line 1: unknown card 'Alice', so the line could be either"),
        ("Alice 2,K\nBob 3,Q", "line 1: unknown card 'Alice', so the line could be either"),
        ("2,K,A wins\n4,3", "line 1: unknown card 'wins', so the line could be either"),
        ("2,K,good\n4,3,A", "line 2: 'A' could be either a card or a remark"),
        ("n/a,K\n4,3", "line 2: '4' could be either a card or a remark"),
        ("Seat 0,n/a,K\nSeat 1,4,3", "line 2: '4' could be either a card or a remark"),
        ("2,K,King\n4,3", "line 1: unknown card 'King'"),
        ("2,K,10DD\n4,3", "line 1: unknown card '10DD'"),
        ("2,K,7.5\n4,3", "line 1: unknown card '7.5'"),
        ("2,#N/A,7\n4,3", "line 1: '#N/A' is a spreadsheet's error"),
        ("Seat 0,Seat 1\n2,4\nK,3", "line 1: write the piles as two lines"),
        (b"AS\nK\xff", "line 2: unknown card"),
        pytest.param(b" " * 2**21, "too large", id="huge"),
    ],
)
def test_anything_else_names_the_file_the_line_and_the_card(read, content, message):
    with pytest.raises(InputError, match=rf"deal\.txt.* {message}"):
        read(content)


def test_cards_must_be_in_the_rules_deck(read):
    with pytest.raises(InputError, match="line 2: card 'AS' is outside the deck"):
        read("2C\nAS", Rules(ranks=4))


def test_a_missing_file_or_a_folder_is_refused(tmp_path):
    for path in (tmp_path / "absent", tmp_path):
        with pytest.raises(InputError, match="cannot read"):
            read_deal(path)
