// The link to the server: news as it comes, and changes in order, each repeated until it is saved.

const pause = () => new Promise((resolve) => setTimeout(resolve, 1000));
const GONE = "The server does not answer. Run the same command again, and open the address that it prints.";

export const asCard = ([number, guess, confidence, label, status, picked]) =>
  ({ number, guess, confidence, label, status, picked });

export class Link {
  unsaved = [];
  cannotSave = "";
  cannotHear = "";

  constructor(onChange) {
    this.onChange = onChange;
  }

  get trouble() {
    const waiting = this.unsaved.length ? " Your last change is not saved." : "";
    const cause = this.cannotHear || this.cannotSave;
    return cause && cause + waiting;
  }

  async listen(onState) {
    for (let version = ""; ; ) {
      const state = await fetch(`state?after=${version}`).then((answer) => answer.json()).catch(() => null);
      this.cannotHear = state ? "" : GONE;
      version = state?.version ?? "";
      if (state) onState(state);
      else await pause(this.onChange());
    }
  }

  // `body` is called when its turn comes. Resolves to `changes`, or to the `error` of a refusal.
  send(action, body) {
    return new Promise((resolve) => {
      this.unsaved.push({ action, body, resolve });
      if (this.unsaved.length === 1) this.#drain();
    });
  }

  async #drain() {
    while (this.unsaved.length) {
      this.onChange();
      const { action, body, resolve } = this.unsaved[0];
      const answer = await fetch(action, { method: "POST", body: JSON.stringify(await body()) }).catch(() => null);
      const reply = await answer?.json().catch(() => null);
      if (!reply || answer.status >= 500) {
        this.cannotSave = reply ? `Cannot save (${reply.error}). Trying again.` : GONE;
        await pause(this.onChange());
        continue;
      }
      this.cannotSave = "";
      this.unsaved.shift();
      resolve(reply);
    }
    this.onChange();
  }
}
