"""Hypothesis strategies that reach every valid `Rules`, and uneven part deals."""

from hypothesis import strategies as st
from plain_war import deck

from war_env import Rules

seeds = st.integers(0, 2**32)


@st.composite
def rules(draw, max_turns=None):
    """Small decks come up often, since they tie and run short the most."""
    suits = draw(st.sampled_from([4, 2, 3, 1]))
    ranks = draw((st.integers(2, 5) | st.integers(2, 13)).filter(lambda n: n * suits % 2 == 0))
    return Rules(
        hand_size=draw(st.integers(0, 5)),
        tied_pair=draw(st.sampled_from(["loser", "winner"])),
        face_down=draw(st.integers(0, 5)),
        repeat_tie=draw(st.sampled_from(["one_card", "full_war"])),
        wars_to_win=draw(st.none() | st.integers(1, 5)) if suits > 1 else None,
        pickup=draw(st.sampled_from(["shuffled", "taker_first", "loser_first", "seat_order"])),
        short_pile=draw(st.sampled_from(["stake_remaining", "lose", "draw"])),
        max_turns=draw(st.none() | st.integers(1, 80) if max_turns is None else max_turns),
        ranks=ranks,
        suits=suits,
    )


limited_rules = rules(max_turns=st.integers(1, 80))


@st.composite
def deals(draw, rules):
    cards = draw(st.randoms(use_true_random=True)).sample(deck(rules), rules.deck_size)
    size = rules.deck_size - draw(st.integers(0, rules.deck_size - 2))
    first = draw(st.integers(1, size - 1))
    return cards[:first], cards[first:size]


@st.composite
def rules_and_deal(draw, strategy=None):
    """The deal is None where the engine is to shuffle."""
    drawn = draw(rules() if strategy is None else strategy)
    return drawn, draw(st.none() | deals(drawn))
