// Ties the page together: the views, the actions on their images, and the keys.

import { $, count, element, fillButtons, named, percent, showLarge, toast } from "./dom.js";
import { Grid } from "./grid.js";
import { Link } from "./link.js";
import { Picker } from "./picker.js";
import { Queue } from "./queue.js";
import { drawStatus } from "./status.js";

const ORDERS = { doubtful: "Least sure", surest: "Surest", given: "Yours" };
const PLACES = { unfit: "Fit no class", wrong: "Look wrong", copies: "Copies", none: "None of my classes",
                 skipped: "Skipped", unreadable: "Cannot be read" };
const NEXT = { view: "next", name: "" };
const SURE = 0.8;

let state = null;
let place = NEXT;
let gridIsStale = false;
const done = [];
const link = new Link(draw);
const queue = new Queue();
const grid = new Grid(draw);
const picker = new Picker((name, isNew) => give(() => name, { isNew }));

const targets = () => (place === NEXT ? queue : grid).targets;
const keyOf = (at) => (at < 20 ? `${at < 10 ? "" : "⇧"}${(at + 1) % 10}` : "");
const images = (number) => `${count(number)} image${number === 1 ? "" : "s"}`;

// Actions

function give(labelOf, { status = "", isNew = false } = {}) {
  const cards = targets().filter((card) => status || labelOf(card));
  if (!cards.length || link.trouble) return;
  const body = {
    images: cards.map((card) => [card.number, card.label, card.status, labelOf(card)]),
    picked: status ? "" : place === NEXT ? cards[0].picked : "reviewed",
    status,
    new: isNew,
  };
  const names = new Set(cards.map(labelOf));
  const what = status ? PLACES[status] : names.size === 1 ? [...names][0] : "Confirmed";
  toast(cards.length > 1 ? `${what}: ${images(cards.length)}` : what);
  queue.taken(cards);
  if (place !== NEXT) grid.taken(cards, labelOf, status);
  remember(link.send("label", () => body), cards);
  queue.update(state);
  draw();
}

async function remember(saving, cards) {
  const step = { saving, cards };
  done.push(step);
  const { changes, error } = await saving;
  gridIsStale = true;
  if (error) {
    toast(error, 5);
    queue.returned(cards);
    queue.update(state);
  } else if (changes.length < cards.length) {
    toast(`${images(cards.length - changes.length)} already labeled elsewhere, and left so`, 5);
  }
  if (!changes?.length && done.includes(step)) done.splice(done.indexOf(step), 1);
  if (changes?.length !== cards.length) reload();
  draw();
}

async function undo() {
  if (!done.length || link.trouble) return;
  const { saving, cards } = done.pop();
  const { changes } = await link.send("undo", async () => ({ changes: (await saving).changes ?? [] }));
  const isWhole = changes?.length === (await saving).changes?.length;
  toast(isWhole ? "Undone" : "What was changed elsewhere since is left so", isWhole ? 2 : 5);
  if (isWhole) queue.returned(cards);
  queue.update(state);
  gridIsStale = true;
  reload();
  draw();
}

function rename() {
  if (!place.name) return;
  const [old, box] = [place.name, $("#renaming input")];
  box.value = old;
  $("#renaming").returnValue = "";
  $("#renaming").showModal();
  box.select();
  $("#renaming").onclose = async () => {
    if ($("#renaming").returnValue !== "yes") return;
    const name = box.value;
    const saving = link.send("rename", () => ({ old, name }));
    const { changes } = await saving;
    if (changes?.length) go({ view: "given", name: changes[0][2][0] });
    remember(saving, []);
  };
}

async function train() {
  const { error } = await link.send("finish", () => ({ sort: $("#sort").checked }));
  if (error) $("#line").textContent = error;
}

// Views

function places() {
  const order = place.view in ORDERS ? place.view : "doubtful";
  const others = Object.keys(PLACES).filter((view) => state.counts[view] || view === place.view);
  return [
    { to: NEXT, title: "Label", note: `${count(state.given)} given` },
    ...state.classes.map(({ name, given, guessed }, at) =>
      ({ to: { view: order, name }, title: name, note: count(given + guessed), first: !at })),
    ...others.map((view, at) =>
      ({ to: { view, name: "" }, title: PLACES[view], note: count(state.counts[view] ?? 0), first: !at })),
  ];
}

const isHere = ({ to }) => to.view === place.view && to.name === place.name;

function go(to) {
  place = to;
  draw();
  $("#views [aria-current=true]")?.scrollIntoView({ block: "nearest", inline: "nearest" });
  if (to !== NEXT) grid.load(to.view, to.name);
}

function reload(onlyIfUntouched = false) {
  if (place !== NEXT) grid.load(place.view, place.name, { inPlace: true, onlyIfUntouched });
}

function turn(step) {
  const all = places();
  go(all.at((all.findIndex(isHere) + step) % all.length).to);
}

function draw() {
  $("#alert").textContent = link.trouble || state?.error || "";
  $("#alert").hidden = !$("#alert").textContent;
  $("#saved").textContent = link.unsaved.length ? (link.trouble ? "Not saved" : "Saving…") : state?.given ? "Saved" : "";
  if (!state) return;
  $("#next").hidden = place !== NEXT;
  $("#browse").hidden = place === NEXT;
  fillButtons($("#views"), places().map((entry) => ({
    parts: [named(entry.title), element("small", {}, entry.note)],
    className: entry.first ? "first" : "", ariaCurrent: isHere(entry), onclick: () => go(entry.to),
  })));
  $("#title h2").textContent = place.name || PLACES[place.view] || "";
  $("#rename").hidden = $("#orders").hidden = !place.name;
  fillButtons($("#orders"), Object.entries(ORDERS).map(([view, title]) =>
    ({ parts: [title], ariaCurrent: view === place.view, onclick: () => go({ view, name: place.name }) })));
  $("#selected").textContent = grid.selected.size ? `${count(grid.selected.size)} selected` : images(grid.cards.length);
  drawActions(link.trouble ? [] : targets());
}

function drawActions(cards) {
  const guesses = new Set(cards.map((card) => card.guess).filter(Boolean));
  const [guess] = guesses;
  const isOne = place === NEXT && guess;
  $("#accept").disabled = !guess;
  $("#accept").hidden = state.classes.length < 2;
  // Until random checks have been made, a sure guess may be of a class that has no name yet.
  $("#accept").classList.toggle("unsure", Boolean(isOne) && (!state.trust || cards[0].confidence < SURE));
  $("#accept span").textContent = !guess ? "No guess"
    : isOne ? (state.trust ? `${guess} · ${percent(cards[0].confidence)}` : `${guess}?`)
    : place.view === "wrong" ? `Change ${count(cards.length)}${guesses.size === 1 ? ` to ${guess}` : ""}`
    : `Confirm ${count(cards.length)}${guesses.size === 1 ? ` as ${guess}` : ""}`;
  $("#keep").hidden = place.view !== "wrong";
  $("#skip").hidden = place !== NEXT;
  $("#none").disabled = $("#skip").disabled = $("#keep").disabled = !cards.length;
  $("#undo").disabled = !done.length;
  $("#name").placeholder = state.classes.length ? "Type a class, old or new" : "Name its class";
  picker.names = state.classes.map(({ name }) => name);
  fillButtons($("#classes"), picker.names.map((name, at) => ({
    parts: [keyOf(at) && element("kbd", {}, keyOf(at)), named(name)],
    className: guesses.size === 1 && name === guess ? "guess" : "",
    disabled: !cards.length, onclick: () => give(() => name),
  })));
}

// Buttons and keys

const buttons = {
  accept: () => give((card) => card.guess),
  keep: () => give((card) => card.label),
  none: () => give(() => "", { status: "none" }),
  skip: () => give(() => "", { status: "skipped" }),
  check: () => (queue.startCheck(), queue.update(state), go(NEXT)),
  help: () => $("#keys").showModal(),
  finish: () => $("#finishing").showModal(),
  undo, rename, train,
};
for (const [id, action] of Object.entries(buttons)) $(`#${id}`).onclick = action;
$("#large").onclick = () => $("#large").close();
// After a click, Enter should accept the guess, and not press that button again.
addEventListener("mousedown", (event) => event.target.closest("header button, nav button, main button") && event.preventDefault());

const press = (id) => () => $(`#${id}`).hidden || $(`#${id}`).click();
const look = () => targets().length && showLarge(place === NEXT ? queue.card : grid.card);
const KEYS = {
  Enter: press("accept"), "=": press("keep"), "-": press("none"), Delete: press("none"), "+": press("check"),
  Backspace: undo, "Ctrl z": undo, "Ctrl Enter": press("finish"), "?": press("help"), F2: rename, ".": look,
  "/": () => picker.box.focus(),
  "[": () => turn(-1), "]": () => turn(1), "Alt ArrowUp": () => turn(-1), "Alt ArrowDown": () => turn(1),
};
const QUEUE_KEYS = { ArrowRight: press("skip"), " ": look };
const GRID_KEYS = {
  " ": () => grid.toggle(), ",": () => grid.toggleGroup(), "Ctrl a": () => grid.toggle(grid.cards),
  ";": () => place.name && ($("#orders [aria-current=true]").nextSibling ?? $("#orders").firstChild).click(),
  Escape: () => (grid.selected.size ? grid.toggle([...grid.selected]) : go(NEXT)),
};

addEventListener("keydown", (event) => {
  const { key, target } = event;
  if ($("#large").open && [".", " "].includes(key)) return event.preventDefault(), $("#large").close();
  const isTyping = target === picker.box && (picker.box.value || /^[\p{L}\p{N}\p{P}\p{S}]$/u.test(key));
  const pressesButton = target.matches("button, a") && [" ", "Enter"].includes(key) && !event.ctrlKey;
  if (!state || $("dialog[open]") || isTyping || pressesButton || event.isComposing) return;
  const typedWithAltGr = event.getModifierState("AltGraph") || (event.altKey && key.length === 1);
  const prefix = typedWithAltGr ? "" : event.ctrlKey || event.metaKey ? "Ctrl " : event.altKey ? "Alt " : "";
  const digit = prefix || typedWithAltGr || (event.code.startsWith("Numpad") && key.length > 1)
    ? null : /^(?:Digit|Numpad)(\d)$/.exec(event.code);
  const name = digit && picker.names[((Number(digit[1]) + 9) % 10) + 10 * event.shiftKey];
  const action = name ? () => give(() => name) : { ...KEYS, ...(place === NEXT ? QUEUE_KEYS : GRID_KEYS) }[prefix + key];
  if (action) {
    event.preventDefault();
    if (!event.repeat) action(); // A key that is held must not label what nobody has seen.
  } else if (!prefix && place !== NEXT && grid.move(key, event.shiftKey)) {
    event.preventDefault();
  } else if (!prefix && /^([\p{L}\p{N}]|Dead|Process)$/u.test(key)) {
    picker.box.focus();
  }
});
addEventListener("beforeunload", (event) => link.unsaved.length && event.preventDefault());

link.listen((news) => {
  state = news;
  if (place.name && !link.unsaved.length && state.current && !state.classes.some(({ name }) => name === place.name)) go(NEXT);
  if (gridIsStale && state.current && !link.unsaved.length) {
    gridIsStale = false;
    reload(true);
  }
  queue.update(state);
  drawStatus(state);
  draw();
});
