// What the page says around the images: how far to trust the labels, and how long work is going.

import { $, count, element } from "./dom.js";

export function drawStatus(state) {
  document.title = `${state.folder} · ssl-siamese`;
  $("#folder").replaceChildren(state.folder, element("small", {}, count(state.total)));
  $("#file").textContent = `Your labels are saved in ${state.file}`;
  drawTrust(state);
  drawReading(state.progress);
  drawFinish(state);
}

function drawTrust({ trust, classes, progress }) {
  $("#trust").title = "";
  $("#trust-bar").hidden = !trust;
  $("#check").hidden = $("#finish").disabled = classes.length < 2;
  if (!trust) {
    $("#trust-text").textContent = classes.length < 2 ? "Guesses start with your second class" : "Nothing is checked yet";
    return;
  }
  const [low, high] = [Math.floor(trust.low), Math.ceil(trust.high)];
  $("#trust-text").textContent = `${low} to ${high}% right${progress ? " so far" : ""}`;
  $("#trust").title = `About ${Math.round(trust.right)}% of your labels and our guesses are right, going by ` +
    `${count(trust.checks)} labels that were not picked for being hard. Images that fit no class are not counted.`;
  Object.assign($("#trust-bar i").style, { left: `${low}%`, right: `${100 - high}%` });
  $("#trust-bar b").style.left = `calc(${trust.right}% - 2px)`;
}

function drawReading(progress) {
  $("#reading").hidden = !progress;
  if (!progress) return;
  const { title, done, total } = progress;
  $("#reading span").textContent = total ? `${title}: ${count(done)} of ${count(total)}` : title;
  if (total) $("#reading progress").value = done / total;
  else $("#reading progress").removeAttribute("value");
}

function drawFinish({ finish }) {
  const stage = finish?.stage;
  $("#finish").textContent = stage === "running" ? "Training…" : "Finish";
  $("#train").disabled = stage === "running";
  $("#train").textContent = stage && stage !== "running" ? "Train again" : "Train";
  $("#results").hidden = stage !== "done";
  $("#line").textContent = stage === "done"
    ? `Done. The results are in ${finish.results}` + (finish.sorted ? `\nThe sorted images are in ${finish.sorted}` : "")
    : finish?.line ?? "";
}
