// Chooses the range and the tick marks of a chart's axis.
import { clamp } from "../viewer/dom.js";

/** @import { ChartAxis } from "../wire.js" */

const SMALLEST_SPAN = 1e-6; // Values that span less, such as a run's first point, get an axis of length 1.

/** Returns about four round numbers between the ends of an axis. @param {number} low @param {number} high */
function roundMarks(low, high) {
  const rough = (high - low) / 4;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 2.5, 5].find((multiple) => multiple * power >= rough) ?? 10);
  const first = Math.ceil(low / step - 1e-9);
  const count = Math.floor(high / step + 1e-9) - first + 1;
  return Array.from({ length: count }, (_, i) => Number(((first + i) * step).toPrecision(6)));
}

/**
 * Lays an axis between two pixel positions. Returns its tick marks, and the conversions between values and pixels.
 * @param {ChartAxis} axis @param {number[]} values @param {number} from @param {number} to
 */
export function layOutAxis(axis, values, from, to) {
  const low = axis.low ?? Math.min(0, ...values);
  const span = Math.max(low, ...values) - low;
  const high = axis.high ?? low + 1.04 * (span < SMALLEST_SPAN ? 1 : span);
  return {
    marks: axis.marks ?? roundMarks(low, high),
    unit: axis.unit ?? "",
    pixel: (/** @type {number} */ value) => from + ((Math.min(value, high) - low) / (high - low)) * (to - from),
    value: (/** @type {number} */ pixel) => low + clamp((pixel - from) / (to - from), 0, 1) * (high - low),
  };
}
