// Draws a chart with uPlot. The types are those of `messages/src/chart.rs`.

import uPlot from "uplot";

type Range = [number, number];
type Stroke = "Solid" | "Dashed" | "Dotted" | "Dots" | "Rings" | "Triangles" | "Squares" | "Crosses";

interface Line {
  label: string;
  ink: string;
  stroke: Stroke;
  x: number[];
  y: number[];
  is_marker: boolean;
}

interface Zone {
  name: string;
  offsets: { from_us: number; east_us: number; label: string }[];
}

interface Spec {
  x_label: string;
  scale: "Linear" | "Seconds" | "Dates" | "LogLog";
  x_range?: Range;
  y_range?: Range;
  lines: Line[];
  bands: Range[];
  incidents: Range[];
  moment?: number;
}

const UTC = { east_us: 0, label: "UTC" };
const FONT = "12px system-ui, sans-serif";
const DASHES: Partial<Record<Stroke, number[]>> = { Dashed: [7, 4], Dotted: [2, 4] };
const SHAPES: Partial<Record<Stroke, string>> = { Dots: "●", Rings: "○", Triangles: "▲", Squares: "■", Crosses: "✕" };
/** In pixels. Anything shorter is a tap. */
const LEAST_TOUCH_DRAG = 8;
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 4 });
const precise = new Intl.NumberFormat("en", { maximumSignificantDigits: 6 });

/** A colour of the style sheet as the theme has it now, since a canvas cannot use CSS variables. */
export function colour(name: string): string {
  const probe = document.body.appendChild(document.createElement("i"));
  probe.style.color = `var(--${name.toLowerCase()})`;
  const resolved = getComputedStyle(probe).color;
  probe.remove();
  return resolved;
}

/** Shapes, so that no series is told apart by colour alone. */
function shapes(stroke: Stroke): uPlot.Series.PathBuilder {
  return (plot, series, first, last) => {
    const path = new Path2D();
    const r = (stroke === "Dots" ? 2.2 : stroke === "Rings" ? 4.5 : 3.5) * devicePixelRatio;
    for (let i = first; i <= last; i++) {
      const value = plot.data[series]?.[i];
      if (value == null) continue;
      const [x, y] = [plot.valToPos(plot.data[0][i] ?? 0, "x", true), plot.valToPos(value, "y", true)];
      if (stroke === "Squares") path.rect(x - r, y - r, 2 * r, 2 * r);
      else if (stroke === "Crosses") path.addPath(new Path2D(`M${x - r} ${y - r}l${2 * r} ${2 * r}m0 ${-2 * r}l${-2 * r} ${2 * r}`));
      else if (stroke === "Triangles") path.addPath(new Path2D(`M${x} ${y - r}l${r} ${2 * r}h${-2 * r}z`));
      else path.addPath(new Path2D(`M${x - r} ${y}a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`));
    }
    return stroke === "Rings" || stroke === "Crosses" ? { stroke: path } : { fill: path };
  };
}

/** The ticks of a logarithmic axis: powers of ten, and over a short range their doubles and halves too. */
function roundTicks(_: uPlot, _axis: number, low: number, high: number): number[] {
  const [first, last] = [Math.floor(Math.log10(low)), Math.ceil(Math.log10(high))];
  const factors = high / low > 2000 ? [1] : high / low > 8 ? [1, 2, 5] : [1, 1.5, 2, 3, 5, 7];
  const powers = Array.from({ length: last - first + 1 }, (_, step) => first + step);
  return powers.flatMap((power) => factors.map((factor) => Number(`${factor}e${power}`))).filter((tick) => tick >= low && tick <= high);
}

function series(line: Line): uPlot.Series {
  const ink = colour(line.ink);
  const shaped = line.stroke in SHAPES;
  return {
    label: line.label,
    stroke: ink,
    // A line of one device pixel is drawn without an outline, which for a dense one is far quicker.
    width: line.ink === "Alert" ? 1.25 : line.x.length > 500 ? 1 / devicePixelRatio : 2,
    dash: DASHES[line.stroke]?.map((length) => length * devicePixelRatio),
    spanGaps: true,
    points: { show: false },
    ...(shaped && { fill: ink, paths: shapes(line.stroke) }),
  };
}

export class Chart {
  private plot?: uPlot;
  private spec?: Spec;
  private zone: Zone = { name: "", offsets: [] };
  /** All that uPlot takes only when a chart is made. */
  private form = "";
  private readonly resizing = new ResizeObserver(() => this.plot?.setSize(this.size()));
  private readonly readout = Object.assign(document.createElement("div"), { className: "readout" });

  /** `picked` gets a stretch of x that was dragged over, or twice the x that was clicked. */
  constructor(
    private readonly parent: HTMLElement,
    private readonly picked?: (from: number, to: number) => void,
  ) {
    this.resizing.observe(parent);
  }

  /** Takes effect at the next drawing. */
  setZone(zone: Zone): void {
    this.zone = zone;
  }

  draw(spec: Spec, dark: boolean): void {
    this.spec = spec;
    const tables = spec.lines.map((line): uPlot.AlignedData => [line.x, line.y]);
    const data: uPlot.AlignedData = tables.length > 0 ? uPlot.join(tables) : [[]];
    const form = JSON.stringify([dark, this.zone.name, spec.scale, spec.x_label, spec.lines.map((l) => [l.label, l.ink, l.stroke, l.x.length > 500])]);
    if (this.plot && form === this.form) return this.plot.setData(data);
    this.plot?.destroy();
    this.form = form;
    this.plot = new uPlot(this.options(spec), data, this.parent);
    this.plot.over.append(this.readout);
    this.plot.over.addEventListener("click", (event) => {
      const x = this.plot?.posToVal(event.offsetX, "x") ?? 0;
      this.picked?.(x, x);
    });
    if (this.picked) this.followTouches(this.plot);
  }

  /** uPlot selects only with a mouse. The style sheet leaves upright drags to the browser, which then cancels the pointer. */
  private followTouches(plot: uPlot): void {
    const { over } = plot;
    const position = (event: PointerEvent) => Math.min(Math.max(event.clientX - over.getBoundingClientRect().left, 0), over.clientWidth);
    let start: number | undefined;
    const select = (event: PointerEvent, ends: boolean) => {
      if (start === undefined) return;
      const width = event.type === "pointercancel" ? 0 : Math.abs(position(event) - start);
      plot.setSelect({ left: Math.min(start, position(event)), top: 0, width: width < LEAST_TOUCH_DRAG ? 0 : width, height: over.clientHeight }, ends);
      if (ends) start = undefined;
    };
    over.addEventListener("pointerdown", (event) => (start = event.pointerType === "touch" && event.isPrimary ? position(event) : undefined));
    over.addEventListener("pointermove", (event) => select(event, false));
    over.addEventListener("pointerup", (event) => select(event, true));
    over.addEventListener("pointercancel", (event) => select(event, true));
  }

  destroy(): void {
    this.resizing.disconnect();
    this.plot?.destroy();
  }

  /** The date whose fields in UTC are what the zone's clocks show, and the name of that time. */
  private local(seconds: number): [Date, string] {
    const { east_us, label } = this.zone.offsets.findLast(({ from_us }) => from_us <= seconds * 1e6) ?? this.zone.offsets[0] ?? UTC;
    return [new Date(seconds * 1000 + east_us / 1000), label];
  }

  private size(): { width: number; height: number } {
    return { width: this.parent.clientWidth, height: this.parent.clientHeight };
  }

  private options(spec: Spec): uPlot.Options {
    const log = spec.scale === "LogLog";
    const rule = { stroke: colour("line"), width: 1 };
    const axis: uPlot.Axis = { stroke: colour("muted"), font: FONT, labelFont: FONT, labelSize: 18, grid: rule, ticks: rule };
    if (log) Object.assign(axis, { splits: roundTicks, filter: (_: uPlot, ticks: number[]) => ticks });
    const numbers = (unit: string): uPlot.Axis.Values => {
      return (_, ticks) => ticks.map((tick: number | null) => (tick == null ? "" : compact.format(tick) + unit));
    };
    const fit = (low: number | null, high: number | null, pad: number): uPlot.Range.MinMax => {
      if (low == null || high == null) return [1, 10];
      if (log) return [low / 1.5, high * 1.5];
      const margin = (high - low) * pad || (high === low ? Math.abs(high) / 10 || 1 : 0);
      return [low === 0 ? 0 : low - margin, high + margin];
    };
    const distr = log ? 3 : 1;
    const [shade, pointer, marked, edge] = [colour("firing"), colour("text"), colour("marked"), colour("violet")];
    return {
      ...this.size(),
      padding: [8, 16, 0, 0],
      legend: { show: false },
      cursor: { y: false, points: { show: false }, drag: { x: !!this.picked, setScale: false, dist: 4 } },
      tzDate: (seconds) => uPlot.tzDate(this.local(seconds)[0], "Etc/UTC"),
      scales: {
        x: { time: spec.scale === "Dates", distr, range: (_, low, high) => this.spec?.x_range ?? fit(low, high, 0) },
        y: {
          distr,
          range: (_, low, high) => {
            const [least, most] = this.spec?.y_range ?? [low, high];
            return fit(least, most, 0.06);
          },
        },
      },
      axes: [
        spec.scale === "Dates"
          ? { ...axis, size: 44, space: 80, values: DATE_TICKS, label: `times in ${this.zone.name || UTC.label}` }
          : { ...axis, size: 30, label: spec.x_label || undefined, values: numbers(spec.scale === "Seconds" ? " s" : "") },
        { ...axis, size: 52, values: numbers("") },
      ],
      series: [{}, ...spec.lines.map(series)],
      hooks: {
        drawAxes: [
          (plot) => this.shade(plot, this.spec?.bands ?? [], shade),
          (plot) => this.shade(plot, this.spec?.incidents ?? [], marked),
          // A solid bar along the top tells an incident from a period of firing where the two overlap.
          (plot) => this.shade(plot, this.spec?.incidents ?? [], edge, 5 * devicePixelRatio),
        ],
        draw: [(plot) => this.shade(plot, this.moment(), pointer)],
        setCursor: [(plot) => this.read(plot)],
        setSelect: [
          (plot) => {
            const { left, width } = plot.select;
            plot.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
            if (width > 0) this.picked?.(plot.posToVal(left, "x"), plot.posToVal(left + width, "x"));
          },
        ],
      },
    };
  }

  private moment(): Range[] {
    const { moment: x, x_range: [from, to] = [0, 0] } = this.spec ?? {};
    return x !== undefined && x >= from && x <= to ? [[x, x]] : [];
  }

  private shade(plot: uPlot, bands: Range[], ink: string, height = plot.bbox.height): void {
    const { left, top, width } = plot.bbox;
    plot.ctx.save();
    plot.ctx.fillStyle = ink;
    for (const band of bands) {
      const [from = 0, to = 0] = band.map((x) => Math.min(Math.max(plot.valToPos(x, "x", true), left), left + width));
      plot.ctx.fillRect(from, top, Math.max(to - from, 1.5), height);
    }
    plot.ctx.restore();
  }

  /** Shows each line's last value at or before the pointer. */
  private read(plot: uPlot): void {
    const x = plot.cursor.idx == null ? undefined : plot.data[0][plot.cursor.idx];
    this.readout.hidden = x === undefined;
    if (x === undefined || !this.spec) return;
    const values = this.spec.lines.flatMap((line) => {
      const y = line.y[line.x.findLastIndex((at) => at <= x)];
      return y === undefined || line.ink === "Alert" || line.is_marker ? [] : [`${line.label} ${precise.format(y)}`];
    });
    const [date, zone] = this.local(x);
    const at = this.spec.scale === "Dates" ? `${date.toISOString().slice(0, 19).replace("T", " ")} ${zone}` : precise.format(x);
    this.readout.textContent = `${at}: ${values.join(", ")}`;
  }
}

// Each row: the least step in seconds, a tick's text, and what is added when the year, month, day... turns.
const DATE_TICKS = [
  [3600 * 24 * 365, "{YYYY}", null, null, null, null, null, null, 1],
  [3600 * 24 * 28, "{MMM}", "\n{YYYY}", null, null, null, null, null, 1],
  [3600 * 24, "{D} {MMM}", "\n{YYYY}", null, null, null, null, null, 1],
  [60, "{HH}:{mm}", "\n{D} {MMM} {YYYY}", null, "\n{D} {MMM}", null, null, null, 1],
  [1, "{HH}:{mm}:{ss}", "\n{D} {MMM} {YYYY}", null, "\n{D} {MMM}", null, null, null, 1],
  [0.001, ":{ss}.{fff}", "\n{D} {MMM} {HH}:{mm}", null, null, null, "\n{HH}:{mm}", null, 1],
];
