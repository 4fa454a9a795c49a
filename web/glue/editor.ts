// The rule editor. CodeMirror is fetched once the user acts; until then, a likeness of it shows the rules.

import type { CodeMirror } from "./codemirror";
import { tokeniser, type Name, type Problem, type Word } from "./words";

export class Editor {
  private real?: CodeMirror;
  private fetching = false;
  private rules = "";
  private words: Word[] = [];
  private names: Name[] = [];
  private problems: Problem[] = [];

  constructor(
    private readonly parent: HTMLElement,
    private readonly typed: (text: string) => void,
  ) {
    const fetch = () => void this.fetch();
    for (const action of ["pointermove", "pointerdown", "keydown", "drop", "hashchange"]) addEventListener(action, fetch);
    if (location.hash) fetch();
  }

  text(): string {
    return this.real?.text() ?? this.rules;
  }

  /** Shows other rules, without reporting them as typed. */
  load(text: string, undoable: boolean): void {
    this.rules = text;
    if (this.real) this.real.load(text, undoable);
    else this.drawLikeness();
  }

  /** Replaces the rules as typing would. */
  write(text: string): void {
    if (this.real) return this.real.write(text);
    this.load(text, false);
    this.typed(text);
  }

  goTo(position: number): void {
    this.real?.goTo(position);
  }

  setWords(words: Word[]): void {
    this.words = words;
    if (this.real) this.real.setWords(words);
    else this.drawLikeness();
  }

  setNames(names: Name[]): void {
    this.names = names;
    this.real?.setNames(names);
  }

  setProblems(problems: Problem[]): void {
    this.problems = problems;
    this.real?.setProblems(problems);
  }

  private async fetch(): Promise<void> {
    if (this.fetching) return;
    this.fetching = true;
    const module = (await import(new URL("codemirror.js", document.baseURI).href)) as typeof import("./codemirror");
    this.parent.replaceChildren();
    this.real = new module.CodeMirror(this.parent, this.typed);
    this.real.setWords(this.words);
    this.real.setNames(this.names);
    this.real.load(this.rules, false);
    this.real.setProblems(this.problems);
  }

  private drawLikeness(): void {
    const token = tokeniser(this.words);
    const likeness = Object.assign(document.createElement("div"), { className: "likeness" });
    for (let rest of this.rules.split("\n")) {
      const line = likeness.appendChild(document.createElement("div"));
      while (rest) {
        const [length, kind] = token(rest);
        const textContent = rest.slice(0, length);
        line.append(kind ? Object.assign(document.createElement("span"), { className: `tok-${kind}`, textContent }) : textContent);
        rest = rest.slice(length);
      }
    }
    this.parent.replaceChildren(likeness);
  }
}
