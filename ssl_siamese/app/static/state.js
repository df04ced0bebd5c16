// The page's one state. Every view is drawn from it, and keeps nothing of its own.

export const NEXT = { view: "next", name: "" };
export const CHECKS = 10;
const NOTHING = { label: "", status: "" };

export const state = {
  news: null, // The server's last word on everything but the answers.
  start: "", // Which start of the server `revision` counts in.
  revision: -1,
  saved: new Map(), // By number, each image's label and status on disk.
  unsaved: [], // Requests in their order. Their `answers` already show.
  trouble: "",
  place: NEXT,
  asked: null, // The card of the one image, which stays until it has an answer.
  checksLeft: 0,
  listed: [], // The grid's groups of cards, as the server last gave them.
  selected: new Set(),
  cursor: null,
  anchor: null,
  done: [],
  undone: [],
};

let draw = () => {};
export const drawWith = (work) => (draw = work);

export function update(changes = {}) {
  Object.assign(state, changes);
  shown = null;
  if (state.news) settle();
  draw();
}

export const asCard = ([number, guess, confidence, picked]) => ({ number, guess, confidence, picked });

export function answerOf(number) {
  return state.unsaved.findLast(({ answers }) => answers?.has(number))?.answers.get(number)
    ?? state.saved.get(number) ?? NOTHING;
}

export const isOpen = ({ number }) => !answerOf(number).label && !answerOf(number).status;

export function hear({ start, revision, answers }) {
  if (start === state.start && revision < state.revision) return;
  if (start !== state.start) state.saved.clear();
  for (const [number, label, status] of answers) state.saved.set(number, { label, status });
  Object.assign(state, { start, revision });
}

function belongs(card) {
  const [{ view, name }, { label, status }] = [state.place, answerOf(card.number)];
  if (view === "given") return label === name;
  if (view === "none" || view === "skipped") return status === view;
  if (view === "wrong") return label && label !== card.guess && !state.unsaved.some(({ answers }) => answers?.has(card.number));
  return view === "copies" || view === "unreadable" || isOpen(card);
}

let shown = null;

// The grid as it is to be seen now.
export function grid() {
  if (!shown) {
    const groups = state.listed.map((group) => group.filter(belongs)).filter((group) => group.length);
    shown = { groups, cards: groups.flat() };
  }
  return shown;
}

export const upcoming = () => (state.checksLeft ? state.news.checks : state.news.next).map(asCard).filter(isOpen);

// What an action would touch.
export function targets() {
  if (state.trouble) return [];
  if (state.place === NEXT) return state.asked ? [state.asked] : [];
  return grid().cards.filter(({ number }) => state.selected.has(number));
}

// Takes a fresh list, without moving what the user is looking at or changing what they have selected.
export function relist(groups) {
  const old = new Map(state.listed.flat().map((card, at) => [card.number, { card, at }]));
  const at = ({ number }) => old.get(number)?.at ?? old.size;
  const kept = (card) => (state.selected.has(card.number) && old.get(card.number)?.card) || card;
  const listed = groups.map((group) => group.map(kept).sort((a, b) => at(a) - at(b)));
  update({ listed: listed.sort((a, b) => at(a[0]) - at(b[0])) });
}

function settle() {
  const { news, asked } = state;
  if (asked && !isOpen(asked)) state.asked = null;
  if (news.current && !news.checks.length) state.checksLeft = 0;
  state.asked ??= upcoming()[0] ?? null;
  const newer = [...news.next, ...news.checks].map(asCard).find(({ number }) => number === state.asked?.number);
  if (newer) state.asked = { ...newer, picked: state.asked.picked };

  const numbers = new Set(grid().cards.map(({ number }) => number));
  state.selected = new Set([...state.selected].filter((number) => numbers.has(number)));
  if (!numbers.has(state.cursor)) {
    const every = state.listed.flat().map(({ number }) => number);
    const after = every.slice(Math.max(0, every.indexOf(state.cursor)));
    state.cursor = state.anchor = after.find((number) => numbers.has(number)) ?? grid().cards.at(-1)?.number ?? null;
  }
}
