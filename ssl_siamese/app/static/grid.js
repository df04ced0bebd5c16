// A grid of any length: only the rows in view are in the page.

import { $, count, element, named, percent, showLarge } from "./dom.js";
import { asCard } from "./link.js";

const SIDE = 190;
const SPARE_ROWS = 2;
const HEADED = ["unfit", "copies"];

export class Grid {
  groups = [];
  cards = [];
  selected = new Set();
  cursor = 0;
  anchor = 0;
  tiles = new Map();

  constructor(onChange) {
    this.onChange = onChange;
    $("#grid").onscroll = () => this.#draw();
    new ResizeObserver(() => this.#lay()).observe($("#grid"));
  }

  get card() {
    return this.cards[this.cursor];
  }

  get targets() {
    return this.selected.size ? [...this.selected] : this.card ? [this.card] : [];
  }

  get isUntouched() {
    return !this.selected.size && !this.cursor && !$("#grid").scrollTop;
  }

  async load(view, name, { inPlace = false, onlyIfUntouched = false } = {}) {
    const request = (this.request = fetch(`grid?${new URLSearchParams({ view, name })}`));
    this.view = view;
    if (!inPlace) this.#show([], 0);
    const groups = await (await request).json();
    if (request !== this.request || (onlyIfUntouched && !this.isUntouched)) return;
    let fresh = groups.map((group) => group.map(asCard));
    const { card } = this;
    if (onlyIfUntouched && card) { // The next key is meant for the image under the cursor.
      if (HEADED.includes(view)) return;
      fresh = [[card, ...fresh.flat().filter(({ number }) => number !== card.number)]];
    }
    this.#show(fresh, inPlace ? this.cursor : 0);
  }

  taken(cards, labelOf, status) {
    this.request = null;
    const gone = new Set(cards);
    const first = this.cards.findIndex((card) => gone.has(card));
    if (this.view === "copies") {
      const relabeled = (card) => (gone.has(card) ? { ...card, label: labelOf(card), status } : card);
      return this.#show(this.groups.map((group) => group.map(relabeled)), this.cursor);
    }
    const groups = this.groups.map((group) => group.filter((card) => !gone.has(card)));
    this.#show(groups.filter((group) => group.length), first);
    this.#reveal();
  }

  move(key, extending) {
    const page = this.columns * Math.max(1, Math.floor($("#grid").clientHeight / this.side));
    const steps = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -this.columns, ArrowDown: this.columns,
                    PageUp: -page, PageDown: page, Home: -Infinity, End: Infinity };
    if (!(key in steps) || !this.card) return false;
    const { cells } = this;
    const isCard = (at) => cells[at]?.number !== undefined;
    let at = Math.max(0, Math.min(cells.length - 1, cells.indexOf(this.card) + steps[key]));
    const direction = key === "ArrowRight" || (cells[at]?.group && (key !== "ArrowLeft" || !at)) ? 1 : -1;
    while (!isCard(at)) at += direction;
    this.#point(this.cards.indexOf(cells[at]), extending);
    this.#reveal();
    return true;
  }

  toggle(cards = this.card ? [this.card] : []) {
    const all = cards.every((card) => this.selected.has(card));
    for (const card of cards) all ? this.selected.delete(card) : this.selected.add(card);
    this.#changed();
  }

  toggleGroup() {
    this.toggle(this.groups.find((group) => group.includes(this.card)));
  }

  #point(at, extending) {
    const range = () => this.cards.slice(Math.min(this.anchor, this.cursor), Math.max(this.anchor, this.cursor) + 1);
    if (extending) range().forEach((card) => this.selected.delete(card));
    this.cursor = at;
    if (extending) range().forEach((card) => this.selected.add(card));
    else this.anchor = at;
    this.#changed();
  }

  #reveal() {
    const top = Math.floor(this.cells.indexOf(this.card) / this.columns) * this.side;
    const view = $("#grid");
    view.scrollTop = Math.min(top, Math.max(view.scrollTop, top + this.side - view.clientHeight));
  }

  #show(groups, cursor) {
    this.groups = groups;
    this.cards = groups.flat();
    this.selected.clear();
    this.cursor = this.anchor = Math.max(0, Math.min(cursor, this.cards.length - 1));
    this.#lay();
    this.onChange();
  }

  #changed() {
    this.#draw();
    this.onChange();
  }

  // A group starts a row, with a cell that selects it.
  #lay() {
    const width = $("#grid").clientWidth;
    this.columns = Math.max(3, Math.floor(width / SIDE));
    this.side = Math.max(1, Math.floor(width / this.columns));
    const headed = HEADED.includes(this.view);
    const cells = (this.cells = []);
    for (const group of this.groups) {
      while (cells.length % this.columns) cells.push(null);
      if (headed) cells.push({ group });
      for (const card of group) cells.push(card);
    }
    $("#tiles").style.height = `${Math.ceil(cells.length / this.columns) * this.side}px`;
    this.#draw();
  }

  #draw() {
    const { columns, side, tiles, cells } = this;
    const { scrollTop, clientHeight } = $("#grid");
    const first = Math.max(0, Math.floor(scrollTop / side) - SPARE_ROWS) * columns;
    const shown = cells.slice(first, (Math.ceil((scrollTop + clientHeight) / side) + SPARE_ROWS) * columns);
    const wanted = new Set(shown);
    for (const [cell, tile] of tiles) {
      if (wanted.has(cell)) continue;
      tile.querySelector("img")?.removeAttribute("src"); // Drops its request.
      tile.remove();
      tiles.delete(cell);
    }
    shown.forEach((cell, offset) => {
      if (!cell) return;
      if (!tiles.has(cell)) tiles.set(cell, $("#tiles").appendChild(this.#tile(cell)));
      const [tile, at] = [tiles.get(cell), first + offset];
      const [left, top] = [(at % columns) * side, Math.floor(at / columns) * side];
      Object.assign(tile.style, { left: `${left}px`, top: `${top}px`, width: `${side}px`, height: `${side}px` });
      tile.ariaSelected = this.selected.has(cell);
      tile.classList.toggle("cursor", cell === this.card);
    });
  }

  #tile(cell) {
    if (cell.group) {
      const onclick = () => this.toggle(cell.group);
      return element("div", { className: "tile group", onclick }, `${count(cell.group.length)} alike\nSelect`);
    }
    const zoom = (event) => (event.stopPropagation(), showLarge(cell));
    const onclick = (event) => {
      this.#point(this.cards.indexOf(cell), event.shiftKey);
      if (!event.shiftKey) this.toggle();
    };
    const caption = this.#caption(cell);
    const tile = element("div", { className: "tile", role: "option", onclick, ondblclick: zoom },
      element("img", { src: `image/small/${cell.number}`, alt: caption, draggable: false }),
      caption && named(caption),
      element("button", { onclick: zoom, tabIndex: -1, ariaLabel: "Look closer" }, "⤢"));
    tile.dataset.number = cell.number;
    return tile;
  }

  #caption({ label, guess, confidence }) {
    if (this.view === "wrong") return `${label} → ${guess}?`;
    if (this.view === "copies") return label || (guess && `${guess}?`);
    return guess && percent(confidence);
  }
}
