// The view of one image at a time.

import { $ } from "./dom.js";
import { CHECKS, state, upcoming } from "./state.js";

const address = ({ number }) => `image/large/${number}?${state.news.listing}`;
const ahead = [new Image(), new Image(), new Image()];

export function drawQueue() {
  const { asked, news, checksLeft } = state;
  const picture = $("#picture");
  picture.hidden = !asked;
  if (asked && picture.dataset.number !== String(asked.number)) {
    picture.dataset.number = asked.number;
    picture.removeAttribute("src"); // Never the last picture beside the next one's guess.
    picture.src = address(asked);
  }
  upcoming().slice(0, ahead.length).forEach((card, at) => ahead[at].src.endsWith(address(card)) || (ahead[at].src = address(card)));
  const isBusy = news.progress || !news.current;
  $("#waiting").textContent = asked || news.error ? "" : isBusy ? "Looking at your images…" : "Nothing is left to ask.";
  $("#why").textContent = !asked ? ""
    : checksLeft ? `Random check: ${CHECKS - checksLeft + 1} of ${CHECKS}`
    : asked.picked === "random" ? "A random check"
    : !news.classes.length ? "What is this? Type a name for its class."
    : news.given < 20 ? "This one stands for many. What is it?"
    : "What is this?";
}
