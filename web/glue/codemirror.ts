// CodeMirror, set up for rules. It is a bundle of its own, which `editor.ts` fetches.

import { autocompletion, closeBrackets, type CompletionContext, type CompletionResult } from "@codemirror/autocomplete";
import { defaultKeymap, history, historyKeymap } from "@codemirror/commands";
import { StreamLanguage, syntaxHighlighting, type StringStream } from "@codemirror/language";
import { setDiagnostics } from "@codemirror/lint";
import { Compartment, EditorState, Transaction } from "@codemirror/state";
import { EditorView, hoverTooltip, keymap, lineNumbers, type Tooltip } from "@codemirror/view";
import { classHighlighter } from "@lezer/highlight";
import { keywordsOf, tokeniser, type Name, type Problem, type Word } from "./words";

function language(words: Word[]): StreamLanguage<{ inComment: boolean }> {
  const token = tokeniser(words);
  return StreamLanguage.define<{ inComment: boolean }>({
    languageData: { commentTokens: { line: "--" } },
    startState: () => ({ inComment: false }),
    token(stream: StringStream, state) {
      if (state.inComment || stream.match("/*")) {
        state.inComment = !stream.match(/^.*?\*\//);
        if (state.inComment) stream.skipToEnd();
        return "comment";
      }
      const [length, kind] = token(stream.string.slice(stream.pos));
      stream.pos += length;
      return kind;
    },
  });
}

export class CodeMirror {
  private readonly view: EditorView;
  private readonly language = new Compartment();
  private words: Word[] = [];
  private names: Name[] = [];

  constructor(parent: HTMLElement, typed: (text: string) => void) {
    const extensions = [
      lineNumbers(),
      history(),
      closeBrackets(),
      this.language.of([]),
      syntaxHighlighting(classHighlighter),
      // Nothing is selected until an arrow key is pressed, so Enter never replaces a name that the user is making up.
      autocompletion({ override: [(context) => this.complete(context)], icons: false, selectOnOpen: false }),
      hoverTooltip((_, position) => this.help(position)),
      // Tab is left alone, so that it always leads out of the editor.
      keymap.of([...defaultKeymap, ...historyKeymap]),
      EditorView.lineWrapping,
      EditorView.contentAttributes.of({ "aria-label": "Rules", tabindex: "0" }),
      EditorView.updateListener.of((update) => {
        const own = update.transactions.some((step) => step.docChanged && !step.annotation(Transaction.remote));
        if (own) typed(this.text());
      }),
    ];
    this.view = new EditorView({ parent, state: EditorState.create({ extensions }) });
  }

  text(): string {
    return this.view.state.doc.toString();
  }

  load(text: string, undoable: boolean): void {
    const old = this.text();
    if (text === old) return;
    // For an edit, only what differs is replaced, so that a slider moves neither the caret nor the scroll position.
    let [from, to, end] = [0, old.length, text.length];
    while (undoable && from < Math.min(to, end) && old[from] === text[from]) from++;
    while (undoable && from < Math.min(to, end) && old[to - 1] === text[end - 1]) [to, end] = [to - 1, end - 1];
    const annotations = [Transaction.remote.of(true), Transaction.addToHistory.of(undoable)];
    this.view.dispatch({ changes: { from, to, insert: text.slice(from, end) }, annotations });
  }

  write(text: string): void {
    const changes = { from: 0, to: this.view.state.doc.length, insert: text };
    this.view.dispatch({ changes, selection: { anchor: this.view.state.toText(text).length }, scrollIntoView: true });
  }

  goTo(position: number): void {
    this.view.dispatch({ selection: { anchor: Math.min(position, this.view.state.doc.length) }, scrollIntoView: true });
    this.view.focus();
  }

  setWords(words: Word[]): void {
    this.words = words;
    this.view.dispatch({ effects: this.language.reconfigure(language(words)) });
  }

  setNames(names: Name[]): void {
    this.names = names;
  }

  setProblems(problems: Problem[]): void {
    const end = this.view.state.doc.length;
    const diagnostics = problems.flatMap(({ message, warning, span }) => {
      const severity = warning ? ("warning" as const) : ("error" as const);
      return span ? [{ from: Math.min(span[0], end), to: Math.min(span[1], end), message, severity }] : [];
    });
    this.view.dispatch(setDiagnostics(this.view.state, diagnostics));
  }

  private complete(context: CompletionContext): CompletionResult | null {
    const typed = context.matchBefore(/[$"]?[\p{L}\d_]*/u);
    const inProse = /--|\/\/|^[^']*('[^']*'[^']*)*'[^']*$/.test(context.matchBefore(/.*/)?.text ?? "");
    if (!typed || inProse || (!context.explicit && !/^[$"\p{L}_]/u.test(typed.text))) return null;
    const before = context.state.sliceDoc(Math.max(0, typed.from - 40), typed.from);
    if (!context.explicit && /\b(AS|PARAMETER|CREATE\s+\w+)\s+$/i.test(before)) return null;
    const names = this.names.map(([label, detail]) => ({ label, detail, boost: 1 }));
    const words = this.words.map(({ name, usage, help }) => ({ label: name, detail: usage === name ? "" : usage, info: help }));
    const options = [...names, ...words];
    // A finished word needs no list.
    if (!context.explicit && options.some(({ label }) => label.toLowerCase() === typed.text.toLowerCase())) return null;
    const closingQuote = typed.text.startsWith('"') && context.state.sliceDoc(typed.to, typed.to + 1) === '"';
    return { from: typed.from, to: typed.to + Number(closingQuote), options, filter: !closingQuote };
  }

  private help(position: number): Tooltip | null {
    const { state } = this.view;
    const range = state.wordAt(position);
    if (!range) return null;
    const text = state.sliceDoc(range.from, range.to).toUpperCase();
    const called = state.sliceDoc(range.to, range.to + 1) === "(";
    const named = this.words.find((known) => known.function === called && known.name.toUpperCase() === text);
    const word = named ?? this.words.find((known) => !known.function && keywordsOf(known).includes(text));
    if (!word) return null;
    const dom = Object.assign(document.createElement("div"), { className: "word-help" });
    dom.append(Object.assign(document.createElement("code"), { textContent: word.usage }), word.help);
    return { pos: range.from, end: range.to, above: true, create: () => ({ dom }) };
  }
}
