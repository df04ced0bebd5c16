// Users' text enters the page only as text nodes, through these.

export const $ = (selector) => document.querySelector(selector);
export const count = (number) => number.toLocaleString("en");
export const images = (number) => `${count(number)} image${number === 1 ? "" : "s"}`;
export const percent = (share) => `${Math.round(100 * share)}%`;

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

export const named = (text) => element("span", { className: "name", title: text }, text);

// Keeps the buttons that are there, so that news does not take the focus or swallow a click.
export function fillButtons(parent, buttons) {
  while (parent.children.length > buttons.length) parent.lastChild.remove();
  buttons.forEach(({ parts, ...properties }, at) => {
    const button = parent.children[at] ?? parent.appendChild(element("button"));
    Object.assign(button, properties);
    const fresh = element("button", {}, ...parts);
    if (fresh.textContent !== button.textContent) button.replaceChildren(...fresh.childNodes);
  });
}

export function toast(text, seconds = 2) {
  $("#toast").textContent = text;
  $("#toast").getAnimations().forEach((animation) => animation.cancel());
  $("#toast").animate([{ opacity: 1 }, { opacity: 1, offset: 0.85 }, { opacity: 0 }], 1000 * seconds);
}

export async function showLarge(number, listing) {
  $("#large img").src = `image/large/${number}?${listing}`;
  $("#large p").textContent = "";
  $("#large").showModal();
  $("#large p").textContent = await (await fetch(`name/${number}`)).json();
}
