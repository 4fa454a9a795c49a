// Stands for the panel of incidents, which is fetched when it is first shown.

import type { IncidentsPanel } from "./incidents-panel";

/** What the panel can do to the page. Requests and edits are those of `messages`, as serde writes them. */
export type Host = [
  ask: (request: object, then: (answer: unknown) => void) => void,
  edit: (edit: object) => void,
  openLabels: (file: File) => void,
  saveLabels: () => void,
  zoom: (fromUs: number, toUs: number) => void,
  rules: () => string,
  moment: (us: number) => string,
];

/** How the page stands. `arrivals` counts the experiments and files that have been opened. */
export type Standing = [startUs: number, endUs: number, arrivals: number, isStopped: boolean, isLive: boolean, hasSliders: boolean];

export class Incidents {
  private panel?: IncidentsPanel;
  private isDestroyed = false;

  constructor(private readonly host: Host) {}

  async update(parent: HTMLElement, ...standing: Standing): Promise<void> {
    const module = (await import(new URL("incidents-panel.js", document.baseURI).href)) as typeof import("./incidents-panel");
    if (!this.isDestroyed) (this.panel ??= new module.IncidentsPanel(parent, this.host)).update(standing);
  }

  takeDrag(fromUs: number, toUs: number, stepUs: number): boolean {
    return this.panel?.takeDrag(fromUs, toUs, stepUs) ?? false;
  }

  destroy(): void {
    this.isDestroyed = true;
    this.panel?.cancel();
  }
}
