// A task's activities against time. Only the rows in view are drawn, however many there are.

import { describe } from "./activity.js";
import { now } from "./api.js";
import { fill, h, show, sync } from "./dom.js";
import { count, duration, millis, number } from "./format.js";
import { icon } from "./icons.js";
import { inspect } from "./inspector.js";
import { timeScale } from "./scale.js";
import { card, effectTag, empty } from "./widgets.js";

/** In pixels. */
const ROW = 32;
const ROWS_IN_VIEW = 18;
const SPARE_ROWS = 10;

/**
 * @typedef {object} Row
 * @property {string} key
 * @property {Activity} activity
 * @property {ReturnType<typeof describe>} look
 * @property {Row | undefined} parent
 * @property {number} depth
 * @property {number} from
 * @property {number | undefined} to
 */

/** @param {Activity} activity @param {Row | undefined} parent @param {Row[]} rows */
function flatten(activity, parent = undefined, rows = []) {
  const { task_id, path, kind, started_at, ended_at } = activity;
  const row = {
    key: `${task_id}-${path ?? (kind === "task" ? kind : started_at)}`,
    activity,
    look: describe(activity),
    parent,
    depth: parent ? parent.depth + 1 : 0,
    from: millis(started_at),
    to: ended_at ? millis(ended_at) : undefined,
  };
  rows.push(row);
  for (const child of activity.children ?? []) flatten(child, row, rows);
  return rows;
}

/** @param {number} share */
function percent(share) {
  return `${(share * 100).toFixed(2)}%`;
}

/** Whether it is worth a look: it failed, waits, or came after a crash. @param {Row} row */
function isNotable({ look }) {
  return look.tone === "bad" || look.tone === "wait";
}

/** @param {Row} row @param {boolean} isFolded */
function nameCell({ activity, look, depth }, isFolded) {
  const { children, step, effect, usage, kind, name } = activity;
  const fold = h("span", `fold ${isFolded ? "" : "open"}`, children && icon("chevron"));
  const used =
    kind === "model" &&
    usage &&
    `${number(usage.input_tokens)} → ${count(usage.output_tokens, "token")}`;
  const isPlain = look.tone === "good" || kind === "restart";
  const note = used || (step && step !== name && step.replace(/^\d/, "step $&"));
  return h(
    "div",
    { class: "fall-name", style: { "--depth": String(depth) } },
    fold,
    icon(look.icon),
    h("span", "clip title", look.title),
    kind === "call" && effect && effect !== "read" && effectTag(effect),
    !isPlain && h("span", "standing", look.outcome),
    note && h("span", "clip muted note", note),
  );
}

/** @param {ReturnType<typeof timeScale>} scale */
function axis({ bands, start, end }) {
  /** @type {(kind: string, left: number, text: string) => HTMLElement} */
  const label = (kind, left, text) =>
    h("span", { class: kind, style: { left: percent(left) } }, text);
  const ticks = bands.length ? [] : [0.25, 0.5, 0.75];
  const roomy = bands.filter((band) => band.width > 0.07);
  return [
    !(bands[0]?.left < 0.03) && label("first", 0, "0"),
    ticks.map((share) => label("tick", share, duration((end - start) * share))),
    roomy.map((band) => label("gap", band.left + band.width / 2, `${duration(band.length)} wait`)),
    bands.every((band) => band.left + band.width < 0.92) && label("last", 1, duration(end - start)),
  ];
}

/** @param {Row[]} rows @param {ReturnType<typeof timeScale>} scale */
function backdrop(rows, { bands, place }) {
  const restarts = rows.filter((row) => row.activity.kind === "restart");
  /** @type {(kind: string, left: number, width?: number) => HTMLElement} */
  const mark = (kind, left, width = 0) =>
    h("i", { class: kind, style: { left: percent(left), width: percent(width) } });
  return [
    (bands.length ? [0, 1] : [0, 0.25, 0.5, 0.75, 1]).map((share) => mark("rule", share)),
    bands.map((band) => mark("band", band.left, band.width)),
    restarts.map((row) => mark("restart", place(row.from))),
  ];
}

/** The card of a task's timeline. @param {AbortSignal} signal */
export function waterfall(signal) {
  let [all, visible] = [/** @type {Row[]} */ ([]), /** @type {Row[]} */ ([])];
  /** @type {Set<string>} */
  const folded = new Set();
  let [cursor, isInspected, latest] = ["", false, 0];
  let scale = timeScale([0], [], false);

  const filter = h("input", {
    type: "search",
    placeholder: "Filter",
    "aria-label": "Filter the timeline",
    oninput: lay,
  });
  const notable = h("input", { type: "checkbox", onchange: lay });
  const shorten = h("input", { type: "checkbox", checked: true, onchange: lay });
  const sifting = h("div", "actions", filter, h("label", "inline", notable, "Only trouble"));
  const shortening = h("label", "inline", shorten, "Shorten waits");
  const [ticks, marks] = [h("div", "fall-axis"), h("div", "fall-marks")];
  const [list, blank] = [h("div", "fall-rows"), h("div")];
  const props = { class: "fall-scroll", role: "tree", tabindex: 0, "aria-label": "Activities" };
  const style = { "max-height": `${ROW * ROWS_IN_VIEW}px` };
  const tree = h(
    "div",
    { ...props, style, onscroll: paint, onkeydown },
    h("div", "fall-body", marks, list),
  );
  const head = h(
    "div",
    { class: "fall-head", "aria-hidden": "true" },
    h("span", "", "Activity"),
    ticks,
    h("span", "fall-took", "Took"),
  );
  const aside = h("aside", { class: "inspector", "aria-label": "Details", hidden: true });
  const element = card(
    "Timeline",
    [sifting, shortening],
    h("div", "fall", h("div", "fall-chart", head, tree, blank), aside),
  );

  /** Works out which rows there are, and the scale. */
  function lay() {
    const words = filter.value.trim().toLowerCase();
    const isSifted = Boolean(words) || notable.checked;
    /** @type {(row: Row | undefined) => boolean} */
    const hides = (row) => row !== undefined && (folded.has(row.key) || hides(row.parent));
    /** @type {(row: Row) => boolean} */
    const fits = ({ look, activity }) =>
      [look.title, look.outcome, activity.step, activity.reason]
        .join(" ")
        .toLowerCase()
        .includes(words);
    visible = all.filter((row) =>
      isSifted ? fits(row) && (!notable.checked || isNotable(row)) : !hides(row.parent),
    );
    const last = all.reduce((most, row) => Math.max(most, row.to ?? row.from), 0);
    latest = Math.max(now(), last);
    const stretch = (/** @type {Row} */ row) => ({ from: row.from, to: row.to ?? latest });
    const times = all.flatMap((row) => [row.from, row.to ?? latest]);
    scale = timeScale(times, all.filter((row) => row.look.isWork).map(stretch), shorten.checked);
    sifting.hidden = all.length <= ROWS_IN_VIEW && !isSifted;
    shortening.hidden = !scale.hasLongWaits;
    fill(ticks, axis(scale));
    fill(marks, backdrop(all, scale));
    show(
      blank,
      visible.length > 0,
      () => !visible.length && empty("search", "No activity matches", "Try other words."),
    );
    list.style.height = `${visible.length * ROW}px`;
    paint();
  }

  /** Draws the rows that are in view, and the details of the chosen one. */
  function paint() {
    const first = Math.max(0, Math.floor(tree.scrollTop / ROW) - SPARE_ROWS);
    const rows = visible.slice(first, first + ROWS_IN_VIEW + 2 * SPARE_ROWS);
    const entries = rows.map((row, index) => {
      const state = [
        row.look,
        row.activity.usage,
        first + index,
        folded.has(row.key),
        !row.activity.children,
      ];
      return { key: row.key, state, make: () => rowElement(row, first + index) };
    });
    sync(list, entries);
    // These change with every tick of the clock, and a row that is replaced would lose a click.
    rows.forEach((row, index) => {
      const [line, to] = [/** @type {HTMLElement} */ (list.children[index]), row.to ?? latest];
      line.style.setProperty("--from", percent(scale.place(row.from)));
      line.style.setProperty("--to", percent(scale.place(to)));
      line.ariaSelected = String(row.key === cursor);
      const took = ["restart", "decision"].includes(row.activity.kind)
        ? ""
        : duration(to - row.from);
      if (line.children[2].textContent !== took) line.children[2].textContent = took;
    });
    const chosen = all.find((row) => row.key === cursor);
    tree.setAttribute("aria-activedescendant", cursor);
    aside.hidden = !(chosen && isInspected);
    if (chosen && isInspected) {
      const state = { ...chosen.activity, children: null };
      show(aside, state, () => inspect(chosen.activity, all[0].activity, signal, close));
    }
  }

  /** @param {Row} row @param {number} index */
  function rowElement(row, index) {
    const { activity, look, key } = row;
    const isPoint = ["restart", "decision"].includes(activity.kind);
    const shape = isPoint ? "point" : look.isWork || activity.kind === "task" ? "solid" : "striped";
    /** @param {MouseEvent} event */
    const onclick = ({ target }) => {
      if (activity.children && target instanceof Element && target.closest(".fold"))
        return toggle(row);
      choose(row, true);
      aside.scrollIntoView({ block: "nearest" });
    };
    const props = {
      id: key,
      class: `fall-row ${look.tone} is-${activity.kind} is-${activity.standing}`,
      role: "treeitem",
      "aria-level": row.depth + 1,
      "aria-label": `${look.title}, ${look.outcome}`,
      "aria-expanded": activity.children && String(!folded.has(key)),
      title: `${look.title}: ${look.outcome}`,
      style: { top: `${index * ROW}px`, height: `${ROW}px` },
      onclick,
    };
    const track = h("div", "fall-track", h("i", `bar ${shape}`));
    return h("div", props, nameCell(row, folded.has(key)), track, h("span", "fall-took"));
  }

  /** @param {Row} row */
  function toggle(row) {
    if (!folded.delete(row.key)) folded.add(row.key);
    lay();
  }

  /** @param {Row} row @param {boolean} inspects */
  function choose(row, inspects) {
    [cursor, isInspected] = [row.key, inspects];
    const top = visible.indexOf(row) * ROW;
    tree.scrollTop = Math.max(Math.min(tree.scrollTop, top), top + ROW - tree.clientHeight);
    paint();
  }

  function close() {
    isInspected = false;
    paint();
    tree.focus();
  }

  /** @param {KeyboardEvent} event */
  function onkeydown(event) {
    const at = visible.findIndex((row) => row.key === cursor);
    const row = visible[Math.max(at, 0)];
    if (!row) return;
    const move = (/** @type {number} */ to) =>
      choose(visible[Math.max(0, Math.min(to, visible.length - 1))], isInspected);
    const isOpen = row.activity.children && !folded.has(row.key);
    /** @type {Record<string, () => unknown>} */
    const keys = {
      ArrowDown: () => move(at + 1),
      ArrowUp: () => move(at - 1),
      PageDown: () => move(at + ROWS_IN_VIEW),
      PageUp: () => move(at - ROWS_IN_VIEW),
      Home: () => move(0),
      End: () => move(Infinity),
      ArrowLeft: () => (isOpen ? toggle(row) : row.parent && move(visible.indexOf(row.parent))),
      ArrowRight: () => (folded.has(row.key) ? toggle(row) : isOpen && move(at + 1)),
      Enter: () => choose(row, true),
      " ": () => choose(row, true),
      Escape: close,
    };
    if (!Object.hasOwn(keys, event.key) || event.altKey || event.metaKey) return;
    event.preventDefault();
    keys[event.key]();
  }

  const clock = setInterval(
    () => all.some((row) => row.to === undefined) && !document.hidden && lay(),
    1000,
  );
  signal.addEventListener("abort", () => clearInterval(clock));
  return {
    element,
    /** @param {Activity} timeline */
    update(timeline) {
      all = flatten(timeline);
      lay();
    },
  };
}
