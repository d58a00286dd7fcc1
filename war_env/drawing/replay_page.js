"use strict";
// Side 0 is the agent and side 1 its opponent. Text enters the page only as text nodes.
const byId = (id) => document.getElementById(id);
const game = JSON.parse(byId("game").textContent);
const frames = game.frames;
const last = frames.length - 1;
const marks = [...game.marks].sort((a, b) => a - b);
const wars = [...frames.keys()].filter((at) => frames[at].pot && !frames[at - 1].pot);
const SUITS = { C: ["♣", "clubs"], D: ["♦", "diamonds"], H: ["♥", "hearts"], S: ["♠", "spades"] };
const TURN_MS = 1000, WAR_MS = 2200, MOST_DOTS = 7;
let turn = 0;
let timer = null;

function make(tag, classes, ...children) {
  const node = document.createElement(tag);
  if (classes) node.className = classes;
  node.append(...children);
  return node;
}

const put = (id, ...children) => byId(id).replaceChildren(...children);
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
const cardsIn = (text) => (text ? text.split(" ") : []);
const along = (at) => `${(100 * at) / last}%`;
const rankOf = (card) => card.slice(0, -1);
const pipOf = (card) => SUITS[card.at(-1)][0] + "\ufe0e"; // as type, not as an emoji
const inkOf = (card) => (/[DH]$/.test(card) ? "red" : "");
const chip = (card, classes = "") => make("span", `chip ${inkOf(card)} ${classes}`, rankOf(card) + pipOf(card));
const withNames = (text) =>
  text.split(/\{(\d)\}/).map((part, index) => (index % 2 ? make("bdi", "", game.names[part]) : part));

function placed(card, classes) {
  if (!card) return make("div", "place", make("div", "card"));
  const down = card === "?";
  const node = down
    ? make("div", `card back ${classes}`)
    : make("div", `card face ${inkOf(card)} ${classes}`, make("b", "", rankOf(card)), pipOf(card));
  node.setAttribute("role", "img");
  node.setAttribute("aria-label", down ? "face down" : `${rankOf(card)} of ${SUITS[card.at(-1)][1]}`);
  return make("div", down ? "place down" : "place", node);
}

function showSide(frame, side) {
  const hand = cardsIn(frame.hands[side]), size = frame.piles[side], pile = byId(`pile-${side}`);
  pile.replaceChildren(make("b", "", size));
  pile.classList.toggle("back", size > 0);
  pile.setAttribute("aria-label", `Pile of ${counted(size, "card")}`);
  const slots = [...Array(game.handSize).keys()];
  put(`hand-${side}`, ...slots.map((slot) => placed(hand[slot], slot === frame.plays?.[side] ? "next" : "")));
  const rim = (position) => (frame.takers.length ? `taken side-${frame.takers[Math.min(position, 1)]}` : "");
  put(`laid-${side}`, ...cardsIn(frame.laid[side]).map((card, position) => placed(card, rim(position))));
  put(`took-${side}`, ...(frame.taken[side] ? [`${side ? "↑" : "↓"} took ${frame.taken[side]}`] : []));
  put(`cards-${side}`, counted(frame.cards[side], "card"));
  put(`wars-${side}`, `${counted(frame.wars[side], "war")} won`);
  if (game.warsToWin && game.warsToWin <= MOST_DOTS) {
    put(`dots-${side}`, "●".repeat(frame.wars[side]).padEnd(game.warsToWin, "○"));
  }
  byId(`plate-${side}`).classList.toggle("won", frame.winner === side);
}

function showSign(frame) {
  const [classes, word, below] = frame.result
    ? [`side-${frame.winner}`, ["WON", "LOST"][frame.winner] ?? "DRAW", "game over"]
    : frame.pot ? ["pot", "WAR", `pot ${frame.pot}`] : [""];
  byId("sign").className = classes;
  put("sign", ...(word ? [make("b", "", word), below] : []));
}

function bar(share, classes) {
  const node = make("div", `bar ${classes}`, make("span", "", `${Math.round(100 * share)}%`), make("i"));
  node.style.setProperty("--share", `${100 * share}%`);
  return node;
}

// A row for each card held, and a column for the player and for its coach.
function choiceTable(frame, side) {
  const columns = [[game.names[side], `side-${side}`, frame.chances[side]]];
  if (side === 0 && frame.advice) columns.push(["coach", "coach", frame.advice]);
  const heads = columns.map(([name, classes]) => make("th", "", make("bdi", classes, name)));
  const rows = cardsIn(frame.hands[side]).map((card, slot) => make("tr", "",
    make("th", "", chip(card), make("small", "", slot === frame.plays[side] ? "plays" : "")),
    ...columns.map(([, classes, shares]) => make("td", "", shares ? bar(shares[slot], classes) : "")),
  ));
  return make("table", "", make("tr", "", make("td"), ...heads), ...rows);
}

function show(wanted) {
  turn = Math.max(0, Math.min(last, wanted));
  const frame = frames[turn];
  put("clock", frame.clock);
  for (const side of [0, 1]) showSide(frame, side);
  showSign(frame);
  put("told", ...withNames(frame.told), " ", make("strong", "", ...withNames(frame.result ?? "")));
  if (game.handSize) {
    put("choosing", frame.plays ? `Choosing for turn ${(turn + 1).toLocaleString("en")}` : "The game is over");
    put("choices", ...(frame.plays ?? []).map((_, side) => choiceTable(frame, side)));
  }
  if (game.aces) put("aces-held", game.aces[turn]);
  byId("scrubber").value = turn;
  byId("scrubber").setAttribute("aria-valuetext", `${frame.clock}, cards ${frame.cards.join(" to ")}`);
  byId("cursor").style.left = along(turn);
  // Not `disabled`, which would drop the keyboard's focus.
  const spent = { back: turn === 0, forward: turn === last, war: !wars.some((at) => at > turn) };
  for (const id in spent) byId(id).setAttribute("aria-disabled", spent[id]);
  document.querySelectorAll("#marks button").forEach((button, index) =>
    button.setAttribute("aria-current", marks[index] === turn));
}

function setPlaying(playing) {
  clearTimeout(timer);
  const pause = (frames[turn].pot || frames[turn - 1]?.pot ? WAR_MS : TURN_MS) / byId("speed").value;
  timer = playing ? setTimeout(() => { show(turn + 1); setPlaying(turn < last); }, pause) : null;
  put("play", playing ? "Pause" : "Play");
  byId("told").setAttribute("aria-live", playing ? "off" : "polite");
}

function playOrPause() {
  if (timer === null && turn === last) show(0);
  setPlaying(timer === null);
}

function go(wanted) {
  setPlaying(false);
  show(wanted);
}

const jump = (stops, back) => go((back ? stops.findLast((at) => at < turn) : stops.find((at) => at > turn)) ?? turn);

// Each side's cards grow from its own edge, and the pot is what shows between them.
function drawChart() {
  const line = (height) => frames.map((frame, at) => `${at},${height(frame, at)}`).join(" ");
  const draw = (id, path) => byId(id).setAttribute("d", path);
  const deck = game.deck;
  byId("chart").setAttribute("viewBox", `0 0 ${last} ${deck}`);
  // They overlap a little where there is no pot, or its colour would show in the seam.
  draw("held-0", `M0,${deck} ${line((frame) => deck - frame.cards[0])} ${last},${deck}`);
  draw("held-1", `M0,0 ${line((frame) => frame.cards[1] + (frame.pot ? 0 : deck / 100))} ${last},0`);
  draw("half", `M0,${deck / 2} H${last}`);
  if (game.aces) draw("aces", `M${line((_, at) => deck * (0.94 - (0.88 * game.aces[at]) / game.suits))}`);
}

function addMark(at) {
  const frame = frames[at], hand = cardsIn(frame.hands[0]);
  const played = hand[frame.plays[0]];
  const others = hand.map((card, slot) => (rankOf(card) === rankOf(played) ? -1 : frame.advice[slot]));
  const advised = hand[others.indexOf(Math.max(...others))];
  const title = `Turn ${(at + 1).toLocaleString("en")}${frame.pot ? ", war" : ""}`;
  const button = make("button", "", make("span", "", title), chip(played), "instead of", chip(advised, "coach"));
  const pin = Object.assign(make("button", "", "▼"), { tabIndex: -1, title });
  pin.style.left = along(at);
  pin.setAttribute("aria-label", title);
  button.onclick = pin.onclick = () => go(at);
  byId("marks").append(button);
  byId("pins").append(pin);
}

const KEYS = {
  arrowleft: () => go(turn - 1),
  arrowright: () => go(turn + 1),
  pageup: () => go(turn - 10),
  pagedown: () => go(turn + 10),
  home: () => go(0),
  end: () => go(last),
  " ": playOrPause,
  w: (event) => jump(wars, event.shiftKey),
  c: (event) => jump(marks, event.shiftKey),
};
document.addEventListener("keydown", (event) => {
  const act = KEYS[event.key.toLowerCase()];
  const presses = event.key === " " && event.target.matches("button, select");
  if (!act || presses || event.ctrlKey || event.altKey || event.metaKey) return;
  event.preventDefault();
  act(event);
});
byId("back").onclick = KEYS.arrowleft;
byId("forward").onclick = KEYS.arrowright;
byId("play").onclick = playOrPause;
byId("war").onclick = () => jump(wars);
byId("scrubber").oninput = (event) => go(Number(event.target.value));

put("outcome", ...withNames(frames[last].result), ` ${counted(last, "turn")}.`);
byId("choices")?.style.setProperty("--rows", (game.handSize + 1) * frames[0].plays.length);
drawChart();
marks.forEach(addMark);
show(0);
