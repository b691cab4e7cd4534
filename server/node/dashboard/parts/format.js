// Measures as people read them. A result's own cells never pass through here.

const grouped = new Intl.NumberFormat("en");
const rounded = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const UNITS = ["B", "KB", "MB", "GB", "TB", "PB"];

/** @param {number} value */
export const count = (value) => grouped.format(value);

/** @param {number} value */
export const brief = (value) => compact.format(value);

/**
 * @param {number} value
 * @param {string} noun
 */
export const counted = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;

/** @param {number} value */
export function bytes(value) {
  const power = Math.max(0, Math.floor(Math.log2(value) / 10));
  return `${rounded.format(value / 1024 ** power)} ${UNITS[power]}`;
}

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds === 0) return "0";
  if (seconds < 1e-3) return `${rounded.format(seconds * 1e6)} µs`;
  if (seconds < 1) return `${rounded.format(seconds * 1e3)} ms`;
  return seconds < 120 ? `${rounded.format(seconds)} s` : `${rounded.format(seconds / 60)} min`;
}

/** @param {number} time Milliseconds since 1970. */
export const clock = (time) => new Date(time).toLocaleTimeString("en-GB");

/** @param {number} time Milliseconds since 1970. */
export const moment = (time) => new Date(time).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "long" });

/** @param {number[]} values */
export const sum = (values) => values.reduce((total, value) => total + value, 0);

/** @param {number[]} values */
export const largest = (values) => values.reduce((most, value) => Math.max(most, value), 0);

/** @param {string} type PostgreSQL's long name of it. */
export const typeName = (type) =>
  type
    .replace("character varying", "text")
    .replace(" precision", "")
    .replace(" without time zone", "")
    .replace(" with time zone", "tz");
