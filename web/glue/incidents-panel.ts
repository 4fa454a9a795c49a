// The incidents that the user has marked, how the rules fare against them, and the search for better rules. The types are
// those of `messages/src/incidents.rs`.

import type { Host, Standing } from "./incidents";

interface Stretch {
  from: string;
  to: string;
  key: string;
}

interface Incident {
  stretch: Stretch;
  from_us: number;
  to_us: number;
  outcome: string;
  is_missed: boolean;
}

interface Incidents {
  can_mark: boolean;
  key_field: string;
  keys: string[];
  has_labels: boolean;
  listed: Incident[];
  counts?: [caught: number, missed: number, falseAlarms: number];
  notes: string[];
}

interface Sought {
  progress: number;
  suggestion?: { rules: string; is_sound: boolean; lines: string[] };
}

type Seek = "Rule" | "Parameters" | "More" | "Cancel";

const PUT_BACK = "Put my rules back";

/** Strings become text, and never markup. */
function element<Tag extends keyof HTMLElementTagNameMap>(tag: Tag, properties: Partial<HTMLElementTagNameMap[Tag]>, ...children: (Node | string)[]): HTMLElementTagNameMap[Tag] {
  const made = document.createElement(tag);
  Object.assign(made, properties);
  made.append(...children);
  return made;
}

const row = (...children: (Node | string)[]) => element("div", { className: "row" }, ...children);
const button = (label: string, onclick: () => void, className = "") => element("button", { onclick, className }, label);
const prose = (text: string) => text.split("`").map((part, at) => (at % 2 ? element("code", {}, part) : part));
const count = (n: number) => n.toLocaleString("en");

/** Setting the same text again would make a screen reader repeat it. */
function say(where: HTMLElement, text: string): void {
  if (where.textContent !== text) where.textContent = text;
}

export class IncidentsPanel {
  private readonly page;
  private standing?: Standing;
  private incidents?: Incidents;
  /** Only one question is in flight, so a slow worker never builds a queue. */
  private asking = false;
  private isStale = false;
  /** Whether a drag across the chart marks an incident, and does not zoom. */
  private marksByDragging = false;
  /** Stands for the running search, so that a late answer about an earlier one is dropped. */
  private search?: symbol;
  /** The rules that `offer` would put in place of those on show. */
  private offered = "";
  /** What each part was last drawn from. Drawing it again would take the focus from it. */
  private readonly drawn = new Map<HTMLElement, string>();

  private readonly modes = [false, true].map((marks) => button(marks ? "Drag to mark" : "Drag to zoom", () => this.setMode(marks)));
  private readonly keyName = element("span", {});
  private readonly key = element("select", {});
  private readonly keyChoice = element("label", { className: "row" }, this.keyName, this.key);
  private readonly tally = element("span", { className: "grow score", role: "status" });
  private readonly progress = element("progress", { ariaLabel: "Search" });
  /** One button starts and cancels, so that it keeps the focus. */
  private readonly suggest = button("", () => (this.search ? this.cancel() : this.start("Rule")), "primary");
  private readonly tune = button("Tune the sliders", () => this.start("Parameters"));
  private readonly suggestion = element("div", { className: "suggestion", ariaLive: "polite" });
  private readonly offer = button("", () => this.swapRules(this.offered, this.offer.textContent === PUT_BACK ? "Use the suggestion" : PUT_BACK));
  private readonly offerRow = row(this.offer);
  private readonly notes = element("div", { className: "problems", ariaLive: "polite" });
  private readonly list = element("ul", {});
  private readonly from = element("input", { required: true });
  private readonly to = element("input", {});
  private readonly save = button("Download labels", () => this.page.saveLabels());
  private readonly removeAll = button("Remove all", () => this.relabel({ Unmark: undefined }));
  private readonly panel = element("section", { className: "card stack incidents", hidden: true });

  constructor(parent: HTMLElement, [ask, edit, openLabels, saveLabels, zoom, rules, moment]: Host) {
    this.page = { ask, edit, saveLabels, zoom, rules, moment };
    const field = (label: string, input: HTMLElement) => element("label", { className: "field grow" }, label, input);
    const form = element("form", { className: "row end" }, field("Incident from", this.from), field("Incident to", this.to), element("button", {}, "Mark"));
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      this.mark(this.from.value, this.to.value);
    });
    const file = element("input", { type: "file", className: "unseen" });
    file.addEventListener("change", () => {
      Array.from(file.files ?? [], (chosen) => openLabels(chosen));
      // Without this reset, choosing the same file again would not fire a change event.
      file.value = "";
    });
    const files = row(element("label", { className: "button" }, "Open labels", file), this.save, this.removeAll);
    this.panel.append(
      row(element("h3", {}, "Incidents"), element("div", { className: "chips", role: "group", ariaLabel: "What a drag does" }, ...this.modes), this.keyChoice),
      row(this.tally, this.progress, this.suggest, this.tune),
      this.suggestion,
      this.offerRow,
      this.notes,
      this.list,
      element("details", {}, element("summary", {}, "Type an incident, or use a file of labels"), form, files),
    );
    parent.append(this.panel);
    this.setMode(false);
    this.forgetSuggestion();
  }

  /** Called whenever the run or the experiment has changed. */
  update(standing: Standing): void {
    const [[, , arrivals, isStopped], [, , earlierArrivals, wasStopped] = []] = [standing, this.standing];
    this.standing = standing;
    if (arrivals !== earlierArrivals || (isStopped && !wasStopped)) this.cancel();
    if (arrivals !== earlierArrivals) this.forgetSuggestion();
    this.refresh();
  }

  /** A pixel is no exact time, so the ends go outwards to multiples of `stepUs`. */
  takeDrag(fromUs: number, toUs: number, stepUs: number): boolean {
    if (this.panel.hidden || !this.marksByDragging) return false;
    const seconds = (steps: number) => String((steps * stepUs) / 1e6);
    this.mark(seconds(Math.floor(fromUs / stepUs)), seconds(Math.ceil(toUs / stepUs)));
    return true;
  }

  cancel(): void {
    if (!this.search) return;
    this.search = undefined;
    this.page.ask({ Seek: "Cancel" }, () => undefined);
    this.drawButtons();
  }

  private setMode(marks: boolean): void {
    this.marksByDragging = marks;
    this.modes.forEach((mode, at) => (mode.ariaPressed = String(at === Number(marks))));
    this.panel.classList.toggle("marking", marks);
  }

  private mark(from: string, to: string): void {
    this.relabel({ Mark: { from, to, key: this.key.value } satisfies Stretch });
  }

  private relabel(edit: object): void {
    this.cancel();
    this.suggestion.replaceChildren();
    this.page.edit(edit);
  }

  private forgetSuggestion(): void {
    this.suggestion.replaceChildren();
    this.offerRow.hidden = true;
  }

  private start(seek: Seek): void {
    this.forgetSuggestion();
    this.search = Symbol();
    this.progress.value = 0;
    this.drawButtons();
    this.seek(seek, this.search);
  }

  private seek(seek: Seek, search: symbol): void {
    this.page.ask({ Seek: seek }, (answer) => {
      if (search !== this.search) return;
      const sought = answer as Sought | undefined;
      if (sought && !sought.suggestion) {
        this.progress.value = sought.progress;
        return this.seek("More", search);
      }
      this.search = undefined;
      this.drawButtons();
      const { rules = "", is_sound = false, lines = [] } = sought?.suggestion ?? {};
      this.suggestion.replaceChildren(...lines.map((line) => element("p", {}, ...prose(line))));
      if (rules && is_sound) this.swapRules(rules, PUT_BACK);
      else if (rules) this.makeOffer(rules, "Use it anyway");
    });
  }

  /** Puts these rules on show, and offers those that they replace. */
  private swapRules(rules: string, label: string): void {
    this.makeOffer(this.page.rules(), label);
    this.page.edit({ Rules: rules });
  }

  private makeOffer(rules: string, label: string): void {
    [this.offered, this.offer.textContent, this.offerRow.hidden] = [rules, label, false];
  }

  private refresh(): void {
    this.isStale = this.asking;
    if (this.asking) return;
    this.asking = true;
    this.page.ask({ GetIncidents: {} }, (answer) => {
      this.asking = false;
      if (answer && this.panel.isConnected) this.draw(answer as Incidents);
      if (this.isStale && this.panel.isConnected) this.refresh();
    });
  }

  private redraw<T>(part: HTMLElement, items: T[], child: (item: T) => Node): void {
    const from = JSON.stringify(items);
    if (this.drawn.get(part) !== from) part.replaceChildren(...items.map(child));
    this.drawn.set(part, from);
  }

  private draw(incidents: Incidents): void {
    const { can_mark, key_field, keys, listed, counts, notes } = (this.incidents = incidents);
    const [startUs = 0, , , , isLive = false] = this.standing ?? [];
    this.panel.hidden = !can_mark || isLive;
    this.keyChoice.hidden = keys.length === 0;
    say(this.keyName, `Mark for ${key_field}`);
    this.redraw(this.key, ["", ...keys], (value) => element("option", { value }, value || "any"));
    this.from.placeholder = this.to.placeholder = this.page.moment(startUs).replace(/ \S+$/, "");

    // The last counts stay while the rules run again, so that they do not flicker under a slider.
    const [caught, missed, falseAlarms] = counts ?? [0, 0, 0];
    if (listed.length === 0) say(this.tally, "Mark when things went wrong, and get a rule that catches it.");
    else if (counts) say(this.tally, `${count(caught)} caught, ${count(missed)} missed, ${count(falseAlarms)} false alarm${falseAlarms === 1 ? "" : "s"}`);
    this.tally.classList.toggle("stale", listed.length > 0 && !counts);
    this.redraw(this.notes, notes, (note) => element("p", { className: "problem" }, element("b", {}, "Note"), " ", ...prose(note)));

    const hadFocus = this.list.contains(document.activeElement);
    this.list.hidden = listed.length === 0;
    this.redraw(this.list, listed.map((incident) => [this.when(incident), { ...incident, outcome: "", is_missed: false }] as const), ([when, incident]) => this.item(when, incident));
    if (hadFocus && !this.list.contains(document.activeElement)) (this.list.querySelector("button") ?? this.modes[1])?.focus();
    this.list.querySelectorAll("span").forEach((outcome, at) => {
      say(outcome, listed[at]?.outcome ?? "");
      outcome.classList.toggle("missed", listed[at]?.is_missed ?? false);
    });
    this.drawButtons();
  }

  private drawButtons(): void {
    const [isSearching, isEmpty, [, , , , , hasSliders] = []] = [this.search !== undefined, !this.incidents?.listed.length, this.standing];
    say(this.suggest, isSearching ? "Cancel" : "Suggest a rule");
    this.progress.hidden = !isSearching;
    this.suggest.disabled = isEmpty && !isSearching;
    [this.tune.hidden, this.tune.disabled] = [!hasSliders, isEmpty || isSearching];
    this.save.disabled = this.removeAll.disabled = !this.incidents?.has_labels;
  }

  /** The date and the zone are given once, unless they change, and seconds only if there are any. */
  private when({ stretch, from_us, to_us }: Incident): string {
    const [start = "", to = ""] = [from_us, to_us].map((us) => this.page.moment(us).replace(/(?<= \d\d:\d\d):00 /, " "));
    const zone = to.slice(to.lastIndexOf(" "));
    const from = start.endsWith(zone) ? start.slice(0, -zone.length) : start;
    const date = /^\d{4}-\d\d-\d\d /.exec(from)?.[0] ?? "";
    return `${stretch.key && `${stretch.key}, `}${from} to ${to.startsWith(date) ? to.slice(date.length) : to}`;
  }

  /** Its outcome is left blank, since that changes with every move of a slider. */
  private item(when: string, { stretch, from_us, to_us }: Incident): HTMLElement {
    const zoom = () => {
      const [startUs = 0, endUs = 0] = this.standing ?? [];
      const margin = Math.max(2 * (to_us - from_us), (endUs - startUs) / 100);
      this.page.zoom(from_us - margin, to_us + margin);
    };
    const remove = element("button", { ariaLabel: `Remove ${when}`, onclick: () => this.relabel({ Unmark: stretch }) }, "Remove");
    return element("li", { className: "row" }, element("button", { className: "link", title: "Zoom to it", onclick: zoom }, when), element("span", { className: "grow muted" }), remove);
  }
}
