// Line icons on a grid of 16.

import { svg } from "./dom.js";

const RING = "M14 8A6 6 0 1 1 2 8a6 6 0 0 1 12 0Z";

/** @type {Record<string, string>} */
const PATHS = {
  agent: "M8 1.8 13.5 5v6L8 14.2 2.5 11V5ZM9.7 8a1.7 1.7 0 1 1-3.4 0 1.7 1.7 0 0 1 3.4 0Z",
  alert: "M8 2.2 14.3 13.3H1.7ZM8 6.5v3M8 11.4v.1",
  arrow: "M3 8h10M9 4l4 4-4 4",
  ballot: "M2 10h12v3.5H2ZM4.5 10V2.5h7V10M6.5 6.2l1.1 1.1 2-2.2",
  ban: `${RING}M3.8 3.8l8.4 8.4`,
  braces:
    "M5.5 2.5C3 2.5 5 8 2.5 8 5 8 3 13.5 5.5 13.5M10.5 2.5C13 2.5 11 8 13.5 8 11 8 13 13.5 10.5 13.5",
  branch: "M4 3v4a3 3 0 0 0 3 3h6M10.5 7.5 13 10l-2.5 2.5",
  chat: "M2 3.5a1 1 0 0 1 1-1h10a1 1 0 0 1 1 1v7a1 1 0 0 1-1 1H7.5L4.5 14v-2.5H3a1 1 0 0 1-1-1Z",
  check: "M3.2 8.5l3.2 3.2 6.4-7.2",
  chevron: "M6 3.5 10.5 8 6 12.5",
  clip: "M13 7.5 8.2 12.3a3.2 3.2 0 0 1-4.5-4.5l5-5a2.1 2.1 0 0 1 3 3l-5 5a1 1 0 0 1-1.5-1.5L9.7 4.8",
  clock: `${RING}M8 4.8V8l2.2 1.4`,
  code: "M5.5 4.5 2 8l3.5 3.5M10.5 4.5 14 8l-3.5 3.5",
  copy: "M5.5 5.5h8v8h-8ZM10.5 5.5v-3h-8v8h3",
  cross: "M4 4l8 8M12 4l-8 8",
  download: "M8 2.5v8M4.8 7.5 8 10.7l3.2-3.2M2.5 13.5h11",
  file: "M3.5 2h5.5l3.5 3.5V14h-9ZM9 2v3.5h3.5",
  globe: `${RING}M2 8h12M8 2c-3.2 3.2-3.2 8.8 0 12 3.2-3.2 3.2-8.8 0-12Z`,
  inbox: "M2 9l1.8-6h8.4L14 9v4H2ZM2 9h3.5l.8 1.7h3.4l.8-1.7H14",
  key: "M7.5 10.5a2.7 2.7 0 1 1-5.4 0 2.7 2.7 0 0 1 5.4 0ZM6.8 8.6 13 2.5M10.8 4.7l2 2",
  leave: "M6 2.5H3v11h3M6.5 8H14M11 5l3 3-3 3",
  list: "M2 3.5h7M5 8h9M3.5 12.5h7",
  lock: "M3.5 7h9v6.5h-9ZM5.5 7V5a2.5 2.5 0 0 1 5 0v2",
  map: "M1.5 6.2h4v3.6h-4ZM10.5 2h4v3.6h-4ZM10.5 10.4h4V14h-4ZM5.5 8H8M10.5 3.8H8v8.4h2.5",
  model:
    "M7 3c.5 3.6 1.9 5 5.5 5.5C8.9 9 7.5 10.4 7 14 6.5 10.4 5.1 9 1.5 8.5 5.1 8 6.5 6.6 7 3ZM12.5 1.5v3M11 3h3",
  person: "M10.6 5a2.6 2.6 0 1 1-5.2 0 2.6 2.6 0 0 1 5.2 0ZM2.8 14c.4-5.3 10-5.3 10.4 0",
  plus: "M8 3v10M3 8h10",
  question: `${RING}M6.2 6.4C6.4 4.3 9.8 4.4 9.8 6.4 9.8 7.7 8 7.7 8 9.1M8 11.2v.1`,
  restart: "M2.6 8A5.4 5.4 0 1 0 4.2 4.2L2.4 6M2.4 2.6V6h3.4",
  search: "M11.5 7a4.5 4.5 0 1 1-9 0 4.5 4.5 0 0 1 9 0ZM10.3 10.3 14 14",
  send: "M8 13V3M3.8 7.2 8 3l4.2 4.2",
  server: "M2 2.5h12V7H2ZM2 9h12v4.5H2ZM4.5 4.75h.1M4.5 11.25h.1",
  shield:
    "M8 1.8l5.2 1.9v4c0 3.2-2.1 5.4-5.2 6.5-3.1-1.1-5.2-3.3-5.2-6.5v-4ZM5.8 8l1.6 1.6 2.9-3.2",
  spinner: "M14 8a6 6 0 1 1-6-6",
  terminal: "M2 2.5h12v11H2ZM4.8 6l2 2-2 2M8.5 10.5h2.7",
  theme: "M13.7 9.4A6 6 0 1 1 6.6 2.3a5 5 0 0 0 7.1 7.1Z",
  tool: "M5.5 1.8v3M10.5 1.8v3M3.5 4.8h9v2.4a4.5 4.5 0 0 1-9 0ZM8 11.7v2.6",
};

/** @param {string} name */
export function icon(name) {
  const props = { class: `icon icon-${name}`, viewBox: "0 0 16 16", "aria-hidden": "true" };
  return svg("svg", props, svg("path", { d: PATHS[name] }));
}
