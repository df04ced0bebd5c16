// The link to the server: news as it comes, and changes in order, each repeated until it is saved.

import { asCard, hear, NEXT, relist, state, update } from "./state.js";

const GONE = "The server does not answer. Run the same command again, and this page will go on.";
// In milliseconds. A request for news is held for three seconds, if there is none.
const [PATIENCE, LONGEST, PAUSE] = [3000, 30_000, 1000];

const troubles = { hearing: "", saving: "" };
const pause = () => new Promise((resolve) => setTimeout(resolve, PAUSE));
const since = () => `${state.start}-${state.revision}`;

function tell(kind, cause) {
  troubles[kind] = cause;
  update({ trouble: troubles.hearing || troubles.saving });
}

async function request(address, options) {
  const answer = await fetch(address, { ...options, signal: AbortSignal.timeout(LONGEST) }).catch(() => null);
  return { status: answer?.status, reply: await answer?.json().catch(() => null) };
}

export async function listen() {
  for (let after = ""; ; ) {
    const { reply: news } = await request(`state?${new URLSearchParams({ after, since: since() })}`);
    after = news?.version ?? "";
    if (!news) {
      tell("hearing", GONE);
      await pause();
      continue;
    }
    // With other files, every number may mean another image.
    if (state.news && news.listing !== state.news.listing) return location.reload();
    const isNew = news.guessed_at !== state.news?.guessed_at || news.said.revision !== state.revision;
    hear(news.said);
    state.news = news;
    const isGone = state.place.name && !state.unsaved.length && !news.classes.some(({ name }) => name === state.place.name);
    if (isGone && news.current) go(NEXT);
    else if (isNew) list();
    tell("hearing", "");
  }
}

export function go(place) {
  update({ place, listed: [], selected: new Set(), cursor: null });
  list();
}

let listing = null;

export async function list() {
  if (state.place === NEXT) return;
  const { place } = state;
  const asking = (listing = request(`grid?${new URLSearchParams(place)}`));
  const { reply } = await asking;
  if (reply && asking === listing && place === state.place) relist(reply.map((group) => group.map(asCard)));
}

// `body` is called when its turn comes. Resolves to `changes`, or to the `error` of a refusal.
export function send(action, body, answers) {
  return new Promise((resolve) => {
    if (state.unsaved.push({ action, body, answers, resolve }) === 1) drain();
    update();
  });
}

async function drain() {
  while (state.unsaved.length) {
    const { action, body, resolve } = state.unsaved[0];
    const content = JSON.stringify({ ...(await body()), since: since(), listing: state.news.listing });
    const slow = setTimeout(() => tell("saving", "The server is slow to answer."), PATIENCE);
    const { status, reply } = await request(action, { method: "POST", body: content });
    clearTimeout(slow);
    if (!reply || status >= 500) {
      tell("saving", reply ? `Cannot save (${reply.error}). Trying again.` : GONE);
      await pause();
      continue;
    }
    if (reply.said) hear(reply.said);
    state.unsaved.shift();
    resolve(reply);
    tell("saving", "");
    list();
  }
}
