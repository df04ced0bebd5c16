// The view of one image at a time. What is shown stays until the user has answered for it.

import { $, showLarge } from "./dom.js";
import { asCard } from "./link.js";

const CHECKS = 10;

export class Queue {
  card = null;
  answered = new Set();
  checksLeft = 0;

  constructor() {
    $("#picture").onclick = () => showLarge(this.card);
  }

  get targets() {
    return this.card ? [this.card] : [];
  }

  update(state) {
    this.state = state;
    const [next, checks] = [state.next, state.checks].map((cards) =>
      cards.map(asCard).filter((card) => !this.answered.has(card.number)));
    const newer = [...next, ...checks].find((card) => card.number === this.card?.number);
    if (newer) Object.assign(this.card, { guess: newer.guess, confidence: newer.confidence });
    if (state.current && !checks.length) this.checksLeft = 0;
    const coming = this.checksLeft ? checks : next;
    this.card ??= coming[0] ?? null;
    for (const card of coming.slice(0, 3)) new Image().src = `image/large/${card.number}`;
    this.#draw();
  }

  startCheck() {
    this.checksLeft = CHECKS;
    this.card = null;
  }

  taken(cards) {
    for (const card of cards) this.answered.add(card.number);
    if (!this.answered.has(this.card?.number)) return;
    this.checksLeft = Math.max(0, this.checksLeft - 1);
    this.card = null;
  }

  returned(cards) {
    for (const card of cards) this.answered.delete(card.number);
    if (cards.length === 1 && cards[0].picked) this.card = cards[0];
  }

  #draw() {
    const { card, state, checksLeft } = this;
    const picture = $("#picture");
    picture.hidden = !card;
    if (card && picture.dataset.number !== String(card.number)) {
      picture.dataset.number = card.number;
      picture.removeAttribute("src"); // Never the last picture beside the next one's guess.
      picture.src = `image/large/${card.number}`;
    }
    const isBusy = state.progress || !state.current;
    $("#waiting").textContent = card || state.error ? "" : isBusy ? "Looking at your images…" : "Nothing is left to ask.";
    $("#why").textContent = !card ? ""
      : checksLeft ? `Random check: ${CHECKS - checksLeft + 1} of ${CHECKS}`
      : card.picked === "random" ? "A random check"
      : !state.classes.length ? "What is this? Type a name for its class."
      : state.given < 20 ? "This one stands for many. What is it?"
      : "What is this?";
  }
}
