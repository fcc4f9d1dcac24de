// Draws a chart of lines and dots as SVG.
import { same } from "../scene/values.js";
import { isolated } from "../viewer/bidi.js";
import { element, setText, svg } from "../viewer/dom.js";
import { followPointer } from "../viewer/pointer.js";
import { layOutAxis } from "./chart-axis.js";
import { LABEL_GAP, LETTER_WIDTH, placeNames, spreadLabels } from "./chart-labels.js";
import { numberText } from "./scales.js";

/** @import { ChartAxis, ChartSeries } from "../wire.js" */

/**
 * @typedef {object} Plot
 * @property {ChartAxis} x
 * @property {ChartAxis} y
 * @property {ChartSeries[]} series
 * @property {number | null} [cursor] A vertical line is drawn at this x value.
 * @property {[series: number, point: number] | null} [labelled] This point's value is written out, or none if it is
 *   null. By default it is the point that is nearest to the pointer.
 */

const COLOURS = ["#6366f1", "#e69f00", "#8b95a5", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"];
const MARGIN = { left: 40, right: 14, top: 6, bottom: 32 };
const MOST_DOTS_ON_A_LINE = 12;

/** @param {number} number */
export const seriesColour = (number) => COLOURS[number % COLOURS.length];

export class Chart {
  /** @type {Plot | null} */
  #plot = null;
  /** @type {ReturnType<typeof layOutAxis> | null} */
  #x = null;
  #size = { width: 0, height: 0 };
  /** @type {{ x: number, y: number, text: string }[][]} These are the points of each series, in pixels. */
  #drawn = [];
  /** @type {number[] | null} This is the place of the pointer, or of the last tap. */
  #place = null;
  #readout = element("output", { class: "readout", hidden: true });
  #area = element("div", { class: "plot" });
  #key = element("div", { class: "key" });
  element = element("div", { class: "chart" }, this.#key, this.#area);

  /** @param {import("./figure-gestures.js").NumberGestures} gestures They report an x value. By default a tap acts as pointing. */
  constructor({ onPoint, onTap = onPoint } = {}) {
    new ResizeObserver(([{ contentRect }]) => {
      this.#size = contentRect;
      this.#drawArea();
    }).observe(this.#area);
    /** @param {number[] | null} place */
    const moveTo = (place) => {
      this.#place = place;
      this.#showValue();
      return place && this.#x ? this.#x.value(place[0] * this.#size.width) : null;
    };
    followPointer(this.#area, {
      onPoint(place) {
        const x = moveTo(place);
        onPoint?.(x);
      },
      onTap(place) {
        const x = moveTo(place);
        if (x !== null) onTap?.(x);
      },
    });
  }

  #labelledPoint() {
    const labelled = this.#plot?.labelled;
    if (labelled !== undefined) return labelled && this.#drawn[labelled[0]]?.[labelled[1]];
    if (!this.#place) return null;
    const [across, down] = [this.#place[0] * this.#size.width, this.#place[1] * this.#size.height];
    const points = this.#drawn.flat();
    const sideways = typeof this.#plot?.cursor === "number" ? 1000 : 1; // With a cursor, only the nearest x counts.
    const distances = points.map(({ x, y }) => Math.hypot(sideways * (x - across), y - down));
    return points[distances.indexOf(Math.min(...distances))];
  }

  #showValue() {
    const point = this.#labelledPoint();
    this.#readout.hidden = !point;
    if (!point) return;
    setText(this.#readout, point.text);
    Object.assign(this.#readout.style, {
      left: `${point.x}px`,
      top: `${point.y}px`,
      translate: `${(-100 * point.x) / this.#size.width}% -130%`,
    });
  }

  /** @param {Plot} plot */
  draw(plot) {
    if (!same(plot.series, this.#plot?.series)) this.#place = null; // A tapped value belonged to the old curves.
    this.#plot = plot;
    const entries = plot.series.flatMap(({ name, style, colour }, i) => {
      const sample = element("i", { class: style, style: `color: ${seriesColour(colour ?? i)}` });
      return name ? [element("span", {}, sample, isolated(name))] : [];
    });
    this.#key.replaceChildren(element("b", {}, plot.y.label), ...entries);
    this.#drawArea();
  }

  #drawArea() {
    const plot = this.#plot;
    const { width, height } = this.#size;
    if (!plot || !width) return;
    const [right, top, bottom] = [width - MARGIN.right, MARGIN.top, height - MARGIN.bottom];
    const all = plot.series.flatMap(({ points }) => points);
    const y = layOutAxis(
      plot.y,
      all.map((point) => point[1]),
      bottom,
      top,
    );
    const left = Math.max(
      MARGIN.left,
      ...y.marks.map((mark) => (mark + y.unit).length * LETTER_WIDTH + 1.5 * LABEL_GAP),
    );
    const x = layOutAxis(
      plot.x,
      all.map((point) => point[0]),
      left,
      right,
    );
    this.#x = x;
    this.#drawn = plot.series.map(({ name, points }) =>
      points.map(([across, up, ownName = name]) => ({
        x: x.pixel(across),
        y: y.pixel(up),
        text: (ownName ? `${isolated(ownName)}: ` : "") + numberText(up, y.unit),
      })),
    );

    /** @param {string} words @param {number} across @param {number} down @param {string} anchor */
    const text = (words, across, down, anchor) => svg("text", { x: across, y: down, "text-anchor": anchor }, words);

    const drawing = svg("svg", { width, height, role: "img", "aria-label": `${plot.y.label} against ${plot.x.label}` });
    for (const mark of y.marks) {
      drawing.append(svg("line", { x1: left, x2: right, y1: y.pixel(mark), y2: y.pixel(mark) }));
      drawing.append(text(mark + y.unit, left - 6, y.pixel(mark) + 4, "end"));
    }
    const labels = x.marks.map((mark, i) => plot.x.names?.[i] ?? mark + x.unit);
    for (const [i, across] of spreadLabels(x.marks.map(x.pixel), labels).entries()) {
      if (across !== null) drawing.append(text(labels[i], across, bottom + 15, "middle"));
    }
    drawing.append(text(plot.x.label, (left + right) / 2, height - 3, "middle"));
    if (typeof plot.cursor === "number") {
      drawing.append(
        svg("line", { class: "cursor", x1: x.pixel(plot.cursor), x2: x.pixel(plot.cursor), y1: top, y2: bottom }),
      );
    }
    for (const [i, { points, style, colour }] of plot.series.entries()) {
      const paint = seriesColour(colour ?? i);
      const pixels = points.map(([across, up]) => [x.pixel(across), y.pixel(up)]);
      const hasDots = style === "dots" || (style === "line" && points.length <= MOST_DOTS_ON_A_LINE);
      if (style !== "dots") drawing.append(svg("polyline", { points: pixels.join(" "), stroke: paint, class: style }));
      const dot = { r: style === "dots" ? 4 : 2.5, fill: paint };
      if (hasDots) drawing.append(...pixels.map(([cx, cy]) => svg("circle", { cx, cy, ...dot })));
    }
    const named = all.flatMap(([across, up, name]) => (name ? [{ name, x: x.pixel(across), y: y.pixel(up) }] : []));
    for (const each of placeNames(named, right)) drawing.append(text(isolated(each.name), each.x, each.y, each.anchor));
    this.#area.replaceChildren(drawing, this.#readout);
    this.#showValue();
  }
}
