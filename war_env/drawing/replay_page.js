"use strict";
// Side 0 is the agent and side 1 its opponent. Text enters the page only as text nodes.
const byId = (id) => document.getElementById(id);
const game = JSON.parse(byId("game").textContent);
const frames = game.frames;
const last = frames.length - 1;
const marks = game.marks.map((mark) => mark.row).sort((a, b) => a - b);
const wars = [...frames.keys()].filter((at) => frames[at].pot && !frames[at - 1].pot);
const SUITS = { C: ["♣", "clubs"], D: ["♦", "diamonds"], H: ["♥", "hearts"], S: ["♠", "spades"] };
const TURN_MS = 1000, WAR_MS = 2200, MOST_DOTS = 5, PIN_PX = 26, TAP_PX = 10;
let turn = 0;
let timer = null;

function make(tag, classes, ...children) {
  const node = document.createElement(tag);
  if (classes) node.className = classes;
  node.append(...children);
  return node;
}

const put = (id, ...children) => byId(id).replaceChildren(...children);
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const cardsIn = (text) => (text ? text.split(" ") : []);
const signed = (value, digits) => `${value < 0 ? "−" : "+"}${Math.abs(value).toFixed(digits)}`;
const markAt = (at) => game.marks.find((mark) => mark.row === at);
const within = (at) => Math.max(0, Math.min(last, at));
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
  const advised = side ? undefined : markAt(turn)?.advised;
  const stress = (slot) => (slot === frame.plays?.[side] ? "next" : slot === advised ? "taken coach" : "");
  put(`hand-${side}`, ...slots.map((slot) => placed(hand[slot], stress(slot))));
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
  const ending = [["side-0", "agent", make("b", "", "WON")], ["side-0 lost", "agent", make("b", "", "LOST")]];
  const [classes, ...words] = frame.result
    ? ending[frame.winner] ?? ["", make("b", "", "DRAW"), "game over"]
    : frame.pot ? ["pot", make("b", "", "WAR"), `pot ${frame.pot}`] : [""];
  byId("sign").className = classes;
  put("sign", ...words);
}

function bar(share, classes) {
  const node = make("div", `bar ${classes}`, make("span", "", `${Math.round(100 * share)}%`), make("i"));
  node.style.setProperty("--share", `${100 * share}%`);
  return node;
}

// A row for each card held, and a column for the player and for its coach.
function choiceTable(frame, side) {
  const columns = [[["agent", "opponent"][side], `side-${side}`, frame.chances[side]]];
  if (side === 0 && frame.advice) columns.push(["coach", "coach", frame.advice]);
  const heads = columns.map(([name, classes]) => make("th", "", make("bdi", classes, name)));
  const rows = cardsIn(frame.hands[side]).map((card, slot) => make("tr", "",
    make("th", "", chip(card), make("small", "", slot === frame.plays[side] ? "plays" : "")),
    ...columns.map(([, classes, shares]) => make("td", "", shares ? bar(shares[slot], classes) : "–")),
  ));
  return make("table", "", make("tr", "", make("td"), ...heads), ...rows);
}

// What led to this position, and then the coach's remark on it or the result.
function caption(at) {
  const frame = frames[at], mark = markAt(at);
  const told = withNames(`${at ? "Last turn: " : ""}${frame.told} `);
  if (!mark) return [...told, make("strong", `side-${frame.winner}`, ...withNames(frame.result ?? ""))];
  const hand = cardsIn(frame.hands[0]).map((card) => rankOf(card) + pipOf(card));
  const played = hand[frame.plays[0]];
  const rest = mark.cost === null ? ` to ${played}` : `: ${played} costs ${mark.cost.toFixed(3)}`;
  return [...told, make("strong", "coach", `The coach prefers ${hand[mark.advised]}${rest}.`)];
}

// Unseen copies of the longest captions hold their box open, so that the controls stay put.
function reserveCaptions() {
  const shown = (text = "") => text.replace(/\{(\d)\}/g, (_, side) => game.names[side]).length;
  const lengths = frames.map((frame) => shown(frame.told));
  const longest = [...frames.keys()].sort((a, b) => lengths[b] - lengths[a]).slice(0, 20);
  byId("captions").append(...[...longest, ...marks, last].map((at) => make("p", "", ...caption(at))));
}

function show(wanted) {
  turn = within(wanted);
  const frame = frames[turn];
  put("clock", frame.clock);
  for (const side of [0, 1]) showSide(frame, side);
  showSign(frame);
  put("told", ...caption(turn));
  if (game.handSize) {
    put("choosing", frame.plays ? `Choosing for turn ${(turn + 1).toLocaleString("en")}` : "The game is over");
    put("choices", ...(frame.plays ?? []).map((_, side) => choiceTable(frame, side)));
  }
  if (game.aces) put("aces-held", game.aces[turn]);
  if (game.values) put("value", signed(game.values[turn], 2));
  byId("scrubber").value = turn;
  byId("scrubber").setAttribute("aria-valuetext", `${frame.clock}, cards ${frame.cards.join(" to ")}`);
  byId("cursor").style.left = along(turn);
  // Not `disabled`, which would drop the keyboard's focus.
  for (const [id, target] of Object.entries(MOVES)) byId(id)?.setAttribute("aria-disabled", within(target()) === turn);
  document.querySelectorAll("[data-row]").forEach((button) =>
    button.setAttribute("aria-current", Number(button.dataset.row) === turn));
}

// Browsers ration these calls, so one follows each whole gesture and not each turn of a drag.
function writeAddress() {
  const hash = `#turn=${turn === last ? "end" : turn + 1}`;
  const hasAddress = location.protocol !== "about:"; // a notebook's frame has none
  if (hasAddress && hash !== (location.hash || "#turn=1")) history.replaceState(null, "", hash);
}

function readAddress() {
  const wanted = /^#turn=(\d+|end)$/.exec(location.hash)?.[1] ?? 1;
  go(wanted === "end" ? last : wanted - 1);
}

function setPlaying(playing) {
  clearTimeout(timer);
  const pause = (frames[turn].pot || frames[turn - 1]?.pot ? WAR_MS : TURN_MS) / byId("speed").value;
  timer = playing ? setTimeout(playOn, pause) : null;
  put("play", playing ? "Pause" : "Play");
  byId("told").setAttribute("aria-live", playing ? "off" : "polite");
}

function playOn() {
  show(turn + 1);
  setPlaying(turn < last);
  if (turn === last || turn % byId("speed").value === 0) writeAddress();
}

function playOrPause() {
  if (timer === null && turn === last) show(0);
  setPlaying(timer === null);
}

function go(wanted) {
  setPlaying(false);
  show(wanted);
}

// On a narrow screen the probabilities lie under the table, and must show with it.
function showTable() {
  const table = byId("table"), boxes = [table, byId("choice")].map((node) => node.getBoundingClientRect());
  if (boxes.some(({ top, bottom }) => top < 0 || bottom > innerHeight)) table.scrollIntoView();
}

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
  if (!game.values) return;
  const values = line((_, at) => -game.values[at]);
  byId("even").parentNode.setAttribute("viewBox", `0 -1.06 ${last} 2.12`);
  draw("value-area", `M0,0 ${values} ${last},0`);
  draw("value-line", `M${values}`);
  draw("even", `M0,0 H${last}`);
}

function addMark(mark, index) {
  const frame = frames[mark.row], hand = cardsIn(frame.hands[0]);
  const title = `${frame.clock}${frame.pot ? ", war" : ""}`;
  const weight = mark.cost === null ? `${Math.round(100 * mark.gap)}%` : mark.cost.toFixed(3);
  const cards = make("span", "", chip(hand[frame.plays[0]]), " → ", chip(hand[mark.advised], "coach"));
  const button = make("button", "", make("i", "rank", index + 1), make("span", "", title), cards, make("b", "", weight));
  const pin = Object.assign(make("button", "", make("i", "rank", index + 1)), { tabIndex: -1, title });
  pin.setAttribute("aria-label", title);
  button.dataset.row = pin.dataset.row = mark.row;
  button.onclick = pin.onclick = () => { go(mark.row); showTable(); };
  byId("marks").append(button);
  byId("pins").append(pin);
}

// Pins that would overlap move apart, and a stem leads from each to its turn.
function spreadPins() {
  const { clientWidth: width, clientHeight: height } = byId("pins");
  const wanted = marks.map((at) => (width * at) / last);
  const pushed = (places) => {
    let free = PIN_PX / 2;
    const onward = places.map((x) => (free = Math.max(x, free) + PIN_PX) - PIN_PX);
    return onward.map((x, index) => Math.min(x, width - PIN_PX * (places.length - index - 0.5)));
  };
  const mirrored = (places) => places.map((x) => width - x).reverse();
  const right = pushed(wanted), left = mirrored(pushed(mirrored(wanted)));
  const stems = marks.map((at, index) => {
    const x = (left[index] + right[index]) / 2;
    document.querySelector(`#pins [data-row="${at}"]`).style.left = `${x}px`;
    return `M${x},${height - 14} v4 L${wanted[index]},${height}`;
  });
  byId("stems").setAttribute("d", stems.join(" "));
}

// The turn that each button leads to. Its key is the one that the button names.
const before = (stops) => stops.findLast((at) => at < turn) ?? turn;
const after = (stops) => stops.find((at) => at > turn) ?? turn;
const MOVES = {
  start: () => 0,
  "back-10": () => turn - 10,
  back: () => turn - 1,
  forward: () => turn + 1,
  "forward-10": () => turn + 10,
  end: () => last,
  "war-before": () => before(wars),
  war: () => after(wars),
  "mark-before": () => before(marks),
  mark: () => after(marks),
};
for (const [id, target] of Object.entries(MOVES)) {
  byId(id)?.addEventListener("click", () => {
    go(target());
    if (id.startsWith("mark")) showTable();
  });
}
byId("play").onclick = playOrPause;

// The slider follows a finger at once, even one that only means to scroll. So a touch moves the
// game only once it has proved to be a tap or a sideways drag.
const scrubber = byId("scrubber");
let touch = null;
function followTouch({ clientX }) {
  const { left, width } = scrubber.getBoundingClientRect();
  go(Math.round((last * (clientX - left)) / width));
}
scrubber.oninput = () => (touch ? (scrubber.value = turn) : go(Number(scrubber.value)));
scrubber.onpointerdown = (event) => { touch = event.pointerType === "touch" ? { start: event } : null; };
scrubber.onpointermove = (event) => {
  if (!touch) return;
  const [across, down] = ["clientX", "clientY"].map((axis) => Math.abs(event[axis] - touch.start[axis]));
  touch.drags ||= across > Math.max(down, TAP_PX);
  touch.strays ||= down > TAP_PX;
  if (touch.drags) followTouch(event);
};
scrubber.onpointerup = (event) => {
  if (!touch || (touch.strays && !touch.drags)) return;
  followTouch(event);
  writeAddress();
};
for (const ending of ["touchend", "touchcancel"]) scrubber.addEventListener(ending, () => setTimeout(() => (touch = null)));

function onKey(event) {
  const letter = `${event.shiftKey ? "Shift+" : ""}${event.key.toUpperCase()}`;
  const key = event.key === " " ? "Space" : event.key.length === 1 ? letter : event.key;
  const button = [...document.querySelectorAll("[aria-keyshortcuts]")].find((each) => each.getAttribute("aria-keyshortcuts") === key);
  if (!button || event.ctrlKey || event.altKey || event.metaKey) return;
  event.preventDefault(); // on the way up too, or Space would press the button that has the focus
  if (event.type === "keyup") writeAddress();
  else if (!(event.repeat && key === "Space")) button.click();
}
document.addEventListener("keydown", onKey);
document.addEventListener("keyup", onKey);
document.addEventListener("click", (event) => event.isTrusted && writeAddress());
document.addEventListener("change", writeAddress);
addEventListener("hashchange", readAddress);

const verdict = ["won", "lost"][frames[last].winner] ?? "drew";
put("outcome", "The ", make("b", "side-0", "agent"), ` ${verdict} in ${counted(last, "turn")}.`);
byId("choices")?.style.setProperty("--rows", game.handSize + 1);
byId("choices")?.style.setProperty("--tables", frames[0].plays.length);
drawChart();
reserveCaptions();
game.marks.forEach(addMark);
if (marks.length) new ResizeObserver(spreadPins).observe(byId("pins"));
readAddress();
