// Numbers, times and states, in words.

import { now } from "./api.js";

/** @type {Record<string, {label: string, tone: Tone, icon: string}>} */
export const STATES = {
  submitted: { label: "Submitted", tone: "busy", icon: "spinner" },
  working: { label: "Working", tone: "busy", icon: "spinner" },
  "input-required": { label: "Needs input", tone: "wait", icon: "question" },
  "auth-required": { label: "Needs a person", tone: "wait", icon: "person" },
  completed: { label: "Completed", tone: "good", icon: "check" },
  failed: { label: "Failed", tone: "bad", icon: "cross" },
  rejected: { label: "Rejected", tone: "bad", icon: "ban" },
  canceled: { label: "Canceled", tone: "calm", icon: "ban" },
};

/** `TASK_STATE_INPUT_REQUIRED` is `input-required`. @param {string} state */
export function stateName(state) {
  return state.replace("TASK_STATE_", "").toLowerCase().replace("_", "-");
}

/** @param {string} state */
export function hasEnded(state) {
  return ["completed", "failed", "rejected", "canceled"].includes(stateName(state));
}

/** Milliseconds since 1970, with the microseconds that `Date` drops. @param {string} time */
export function millis(time) {
  return Date.parse(time) + Number(/\.\d{3}(\d{3})/.exec(time)?.[1] ?? 0) / 1000;
}

/** A task's id is a UUIDv7, which begins with the time at which it was made. @param {string} id */
export function birth(id) {
  return parseInt(id.replace("-", "").slice(0, 12), 16);
}

/** The end of an id, where ids differ. @param {string} id */
export function shortId(id) {
  return id.slice(-8);
}

/** @param {number} ms */
export function duration(ms) {
  const seconds = Math.round(ms / 1000);
  /** @type {(unit: number, name: string, lesser: number, lesserName: string) => string} */
  const two = (unit, name, lesser, lesserName) => {
    const rest = Math.floor((seconds % unit) / lesser);
    return `${Math.floor(seconds / unit)}${name}` + (rest ? ` ${rest}${lesserName}` : "");
  };
  if (ms < 1) return "<1ms";
  if (ms < 999.5) return `${Math.round(ms)}ms`;
  if (ms < 9950) return `${(ms / 1000).toFixed(1)}s`;
  if (seconds < 60) return `${seconds}s`;
  if (seconds < 3600) return two(60, "m", 1, "s");
  if (seconds < 86400) return two(3600, "h", 60, "m");
  return two(86400, "d", 3600, "h");
}

/** Such as `5m ago` or `in 6d 23h`. @param {number} time */
export function relative(time) {
  const ms = now() - time;
  if (Math.abs(ms) < 10_000) return "just now";
  return ms > 0 ? `${duration(ms).split(" ")[0]} ago` : `in ${duration(-ms)}`;
}

const MOMENT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });
const NUMBER = new Intl.NumberFormat();

/** @param {number} time */
export function moment(time) {
  return MOMENT.format(time);
}

/** @param {number} value */
export function number(value) {
  return NUMBER.format(value);
}

/** @param {number} value @param {string} noun */
export function count(value, noun) {
  return `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
}

/** @param {number} size */
export function bytes(size) {
  if (size < 1000) return count(size, "byte");
  return size < 1e6 ? `${(size / 1e3).toFixed(1)} kB` : `${(size / 1e6).toFixed(1)} MB`;
}

/** @param {Usage} usage */
export function tokens(usage) {
  return `${number(usage.input_tokens)} in, ${number(usage.output_tokens)} out`;
}

/** @param {string} text */
export function capital(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** The server's messages begin in lower case and have no full stop. @param {string} text */
export function sentence(text) {
  return capital(text).replace(/(?<![.?!])$/, ".");
}
