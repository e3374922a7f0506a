// The list of tasks, with its search and filters.

import { address, get, live } from "./api.js";
import { fill, h, show, sync } from "./dom.js";
import {
  STATES,
  birth,
  count,
  duration,
  hasEnded,
  millis,
  number,
  sentence,
  shortId,
  stateName,
} from "./format.js";
import { icon } from "./icons.js";
import {
  ago,
  button,
  empty,
  iconButton,
  linkButton,
  loading,
  pageHead,
  stateBadge,
} from "./widgets.js";

/** The filters. They have the same names in the page's address and in the API. */
const FILTERS = ["q", "state", "agent", "caller", "context_id", "before", "only_roots"];

const COLUMNS = ["State", "Agent", "Input", "Caller", "Took", "Changed", "Task"];

/** @param {Summary} task @param {Excerpt | undefined} excerpt */
function row(task, excerpt) {
  const isOver = hasEnded(task.state);
  const isWell = ["completed", "canceled"].includes(stateName(task.state));
  const agent = h("a", { href: address(["tasks", task.id]) }, task.agent);
  const delegated =
    task.parent_id &&
    h("span", { class: "muted", title: "Delegated by another task" }, icon("branch"));
  const status = !isWell && excerpt?.status && h("span", "clip muted", excerpt.status);
  const took = isOver ? duration(millis(task.updated_at) - birth(task.id)) : "";
  return h(
    "tr",
    "",
    h("td", "state", stateBadge(task.state)),
    h("td", "agent", h("div", "", delegated, agent)),
    h(
      "td",
      "input",
      h(/^[[{]/.test(excerpt?.input ?? "") ? "code" : "span", "clip", excerpt?.input),
      status,
    ),
    h("td", "caller muted", h("span", "clip", task.caller)),
    h("td", "took muted", took),
    h("td", "changed muted", ago(task.updated_at)),
    h("td", "id muted", h("code", "", shortId(task.id))),
  );
}

/** `datetime-local` has no time zone. @param {string | undefined} time */
function localTime(time) {
  const at = new Date(time ?? NaN);
  const shifted = new Date(at.getTime() - at.getTimezoneOffset() * 60_000);
  return shifted.toJSON()?.slice(0, 16);
}

/**
 * @param {Record<string, string>} filters
 * @param {(name: string, value: string) => void} set @param {AbortSignal} signal
 */
function toolbar(filters, set, signal) {
  /** @type {(name: string, label: string, type: string) => HTMLInputElement} */
  const typed = (name, label, type) => {
    let timer = 0;
    const oninput = () => {
      clearTimeout(timer);
      timer = setTimeout(() => signal.aborted || set(name, input.value.trim()), 250);
    };
    const input = h("input", {
      type,
      value: filters[name],
      placeholder: label,
      "aria-label": label,
      oninput,
    });
    return input;
  };
  const search = typed("q", "Search by words, task id or context id", "search");
  /** @param {KeyboardEvent} event */
  const shortcut = (event) => {
    if (event.key !== "/" || document.activeElement?.matches("input, select")) return;
    event.preventDefault();
    search.focus();
  };
  document.addEventListener("keydown", shortcut, { signal });

  /** @type {HTMLSelectElement} */
  const agent = h("select", { "aria-label": "Agent", onchange: () => set("agent", agent.value) });
  /** @param {string[]} names */
  const offer = (names) => {
    const all = [...new Set(["", ...names, filters.agent ?? ""])];
    const options = all.map((name) => h("option", { value: name }, name || "All agents"));
    fill(agent, options);
    agent.value = filters.agent ?? "";
  };
  offer([]);
  const named = (/** @type {Agent[]} */ agents) => offer(agents.map((each) => each.name));
  get(["agents"], {}, signal).then(named, () => {});

  const dated = () => set("before", before.value && new Date(before.value).toISOString());
  /** @type {HTMLInputElement} */
  const before = h("input", {
    type: "datetime-local",
    value: localTime(filters.before),
    onchange: dated,
  });
  const ticked = () => set("only_roots", roots.checked ? "true" : "");
  /** @type {HTMLInputElement} */
  const roots = h("input", {
    type: "checkbox",
    checked: Boolean(filters.only_roots),
    onchange: ticked,
  });
  const more = h(
    "div",
    { class: "toolbar", hidden: !(filters.caller || filters.before || filters.only_roots) },
    typed("caller", "Caller, such as key:ana", "text"),
    h("label", "inline", "Changed before", before),
    h("label", "inline", roots, "Hide delegated tasks"),
  );
  const unfold = () => (toggle.ariaExpanded = String(!more.toggleAttribute("hidden")));
  const toggle = button("", unfold, "More filters");
  toggle.ariaExpanded = String(!more.hidden);
  const everywhere = () => {
    chip.remove();
    set("context_id", "");
  };
  const context = ["Context ", h("code", "", shortId(filters.context_id ?? ""))];
  const chip = h("span", "chip", context, iconButton("cross", "Show all contexts", everywhere));
  const box = h("label", "search", icon("search"), search, h("kbd", "", "/"));
  return [
    h("div", { class: "toolbar", role: "search" }, box, filters.context_id && chip, agent, toggle),
    more,
  ];
}

/** @param {Record<string, number>} counts @param {string} chosen @param {(state: string) => void} choose */
function tabs(counts, chosen, choose) {
  /** @type {(state: string, label: string, tone: string, tasks: number) => HTMLElement} */
  const tab = (state, label, tone, tasks) => {
    const props = {
      class: `tab ${tone}`,
      "aria-pressed": String(state === chosen),
      onclick: () => choose(state),
    };
    return h("button", props, state && h("i", "dot"), label, h("span", "muted", number(tasks)));
  };
  const all = Object.values(counts).reduce((sum, tasks) => sum + tasks, 0);
  const isRare = (/** @type {string} */ state) =>
    ["submitted", "rejected", "canceled"].includes(state);
  const shown = Object.entries(STATES).filter(
    ([state]) => counts[state] || state === chosen || !isRare(state),
  );
  return [
    tab("", "All", "", all),
    shown.map(([state, it]) => tab(state, it.label, it.tone, counts[state] ?? 0)),
  ];
}

/** @param {boolean} isFiltered @param {boolean} hasMore */
function nothing(isFiltered, hasMore) {
  if (!isFiltered) {
    const text =
      "Each message to an agent becomes a task. Send one from here, or with `crosstie send`.";
    return empty("list", "No tasks yet", text, linkButton(["try"], "primary", "Try an agent"));
  }
  const text = hasMore
    ? "A search reads the newest tasks first. Go on to older ones, or narrow it with a filter."
    : "Try other words, or fewer filters.";
  const title = hasMore ? "No match so far" : "No task matches";
  return empty("search", title, text, linkButton(["tasks"], "", "Clear the filters"));
}

/** @param {Visit} visit */
export function tasksPage({ main, query, signal }) {
  const filters = Object.fromEntries([...query].filter(([name]) => FILTERS.includes(name)));
  /** The tokens of the pages that led here. @type {string[]} */
  let trail = [];
  /** By task and time of change. @type {Map<string, Excerpt | undefined>} */
  let excerpts = new Map();
  const keyOf = (/** @type {Summary} */ task) => task.id + task.updated_at;
  let isPaused = false;

  /** @param {string[]} tokens */
  const turn = (tokens) => {
    trail = tokens;
    refresh();
  };
  /** @param {string} name @param {string} value */
  const set = (name, value) => {
    filters[name] = value;
    history.replaceState(null, "", address(["tasks"], filters));
    turn([]);
  };
  const switchLive = () => {
    isPaused = !isPaused;
    fill(liveness, h("i", "dot"), isPaused ? "Paused" : "Live");
    liveness.className = `button live ${isPaused ? "calm" : "good"}`;
    refresh();
  };
  const liveness = button("live good", switchLive, h("i", "dot"), "Live");
  liveness.title = "Pause or resume updates";
  const states = h("div", { class: "tabs", role: "group", "aria-label": "State" });
  const [body, foot] = [h("tbody"), h("div", "", loading())];
  const headings = COLUMNS.map((name) =>
    h("th", { scope: "col", class: name.toLowerCase() }, name),
  );
  const table = h(
    "table",
    { class: "tasks", hidden: true },
    h("thead", "", h("tr", "", headings)),
    body,
  );
  const head = pageHead("Tasks", "All callers' tasks, the most recently changed first.", liveness);
  fill(main, head, toolbar(filters, set, signal), h("div", "card", states, table, foot));

  /** @param {TaskList} page */
  const footer = ({ tasks, total, examined, next_page_token: next }) => {
    const isSifted = filters.q || filters.only_roots;
    const found = `${number(tasks.length)} found in ${number(examined)} of ${count(total, "task")}`;
    const newer = button("small", () => turn(trail.slice(0, -1)), "Newer");
    const older = button(
      "small",
      () => turn([...trail, next]),
      isSifted ? "Search older" : "Older",
    );
    [newer.disabled, older.disabled] = [!trail.length, !next];
    const words = isSifted ? found : `${number(tasks.length)} of ${count(total, "task")}`;
    return [
      !tasks.length && nothing(Object.values(filters).some(Boolean), Boolean(next)),
      total > 0 && h("footer", "card-foot muted", words, h("div", "actions", newer, older)),
    ];
  };
  const read = async () => {
    const { agent, caller, context_id, state = "" } = filters;
    /** @type {[TaskList, Record<string, number>]} */
    const [page, counts] = await Promise.all([
      get(["tasks"], { ...filters, page_token: trail.at(-1) }, signal),
      get(["tasks", "counts"], { agent, caller, context_id }, signal),
    ]);
    const unknown = page.tasks.filter((task) => !excerpts.has(keyOf(task))).map((task) => task.id);
    /** @type {Excerpt[]} */
    const fresh = unknown.length
      ? await get(["tasks", "excerpts"], { tasks: unknown.join() }, signal)
      : [];
    const excerptOf = (/** @type {Summary} */ task) =>
      excerpts.get(keyOf(task)) ?? fresh.find((each) => each.id === task.id);
    excerpts = new Map(page.tasks.map((task) => [keyOf(task), excerptOf(task)]));

    show(states, [counts, state], () => tabs(counts, state, (chosen) => set("state", chosen)));
    const rows = page.tasks.map((task) => ({
      key: task.id,
      state: task,
      make: () => row(task, excerptOf(task)),
    }));
    sync(body, rows);
    table.hidden = !rows.length;
    show(foot, [{ ...page, tasks: rows.length }, trail, filters], () => footer(page));
    return isPaused ? Infinity : filters.q ? 5000 : 1000;
  };
  const refresh = live(signal, read, ({ message }) => {
    table.hidden = true;
    const clear = linkButton(["tasks"], "", "Clear the filters");
    fill(foot, empty("alert", "These filters do not work", sentence(message), clear));
  });
}
