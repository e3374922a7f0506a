// Talking to an agent.

import { address, follow, get, live, post } from "./api.js";
import { composer } from "./composer.js";
import { formOf, showArtifacts, showMessages, textOf } from "./content.js";
import { fill, h, show } from "./dom.js";
import { hasEnded, sentence } from "./format.js";
import { icon } from "./icons.js";
import { AGENT_KINDS } from "./party.js";
import { awaitsMessage, cancelButton, showNotices } from "./task.js";
import { button, empty, link, loading, pageHead, stateBadge } from "./widgets.js";

/** In milliseconds, between two reads of a task that streams. */
const SHORTEST_PAUSE = 60;

/**
 * A conversation, which is kept while the tab is open.
 *
 * @typedef {{context?: string, tasks: string[]}} Thread
 */

/**
 * One task of the conversation. Each event on its stream has it read again.
 *
 * @param {string} id @param {AbortSignal} signal @param {(story: Story) => void} changed
 */
function exchange(id, signal, changed) {
  const [messages, results, notices] = [
    h("div", "stack"),
    h("div", "stack"),
    h("div", "stack tight notices"),
  ];
  const [who, foot] = [h("span", "who"), h("footer", "exchange-foot")];
  const reply = h(
    "div",
    { class: "message from-agent", hidden: true },
    who,
    h("div", "bubble", results),
  );
  const element = h("article", "exchange stack", messages, reply, notices, foot);
  /** @type {EventSource | undefined} */
  let events;
  let timer = 0;
  const soon = () => {
    timer ||= setTimeout(() => {
      timer = 0;
      refresh();
    }, SHORTEST_PAUSE);
  };
  /** @param {Story} story */
  const draw = (story) => {
    const { agent, state } = story.summary;
    const isWorking = story.timeline.standing === "running";
    // A browser has few connections to one server, so only a task at work holds one.
    if (isWorking) {
      events ??= Object.assign(new EventSource(address(["admin", "tasks", id, "events"])), {
        onmessage: soon,
      });
    } else {
      events?.close();
      events = undefined;
    }
    showMessages(messages, story, "You");
    showArtifacts(results, story);
    [who.textContent, reply.hidden] = [agent, !story.artifacts.length];
    const progress = isWorking ? textOf(story.status) : "";
    showNotices(notices, isWorking ? { ...story, status: [] } : story, false);
    show(foot, [state, progress], () => [
      h("span", { role: "status" }, stateBadge(state)),
      h("span", "clip muted", progress),
      link(["tasks", id], "Timeline"),
      !hasEnded(state) && cancelButton(id, refresh),
    ]);
    changed(story);
  };
  signal.addEventListener("abort", () => events?.close());
  const refresh = follow(id, signal, draw, () => element.remove());
  return { element, refresh };
}

/** An agent that replies directly names no task, though it had one. @param {string} agent @param {string} context_id */
async function newestTask(agent, context_id) {
  /** @type {TaskList} */
  const { tasks } = await get(["tasks"], { agent, context_id, page_size: "1" });
  return tasks[0].id;
}

/** @param {Agent} agent @param {AbortSignal} left @param {() => void} restart */
function chat(agent, left, restart) {
  const key = `crosstie-try ${address(["try", agent.name])}`;
  /** @type {Thread} */
  const thread = JSON.parse(sessionStorage.getItem(key) ?? '{"tasks": []}');
  const closed = new AbortController();
  const signal = AbortSignal.any([left, closed.signal]);
  /** The newest task, while it waits for an answer. @type {string | undefined} */
  let asking;
  let refreshNewest = () => {};

  const log = h("div", {
    class: "chat-log",
    tabindex: 0,
    role: "log",
    "aria-label": "Conversation",
  });
  /** Keeps the end in view, unless the reader has scrolled away from it. */
  let isAtEnd = true;
  let top = 0;
  log.addEventListener("scroll", () => {
    const isNear = log.scrollHeight - log.scrollTop - log.clientHeight < 40;
    isAtEnd = isNear || (isAtEnd && log.scrollTop >= top);
    top = log.scrollTop;
  });
  const growth = new ResizeObserver(() => isAtEnd && log.scrollTo(0, log.scrollHeight));
  growth.observe(log);
  signal.addEventListener("abort", () => growth.disconnect());

  /** @param {Story} [story] */
  const prompt = (story) => {
    const isAsked = story && awaitsMessage(story);
    asking = isAsked ? story.summary.id : undefined;
    if (isAsked) box.ask("Your answer", formOf(story.status));
    else box.ask(`Message ${agent.name}`, agent.input_schema);
  };
  /** @param {string} id */
  const add = (id) => {
    const { element, refresh } = exchange(id, signal, (story) => {
      if (id === thread.tasks.at(-1)) prompt(story);
    });
    refreshNewest = refresh;
    log.append(element);
    growth.observe(element);
  };
  const box = composer(async (parts, message_id) => {
    const body = { parts, message_id, task_id: asking, context_id: thread.context };
    const sent = await post(["agents", agent.name, "messages"], body);
    const task_id = sent.task_id ?? (await newestTask(agent.name, sent.context_id));
    thread.context = sent.context_id;
    isAtEnd = true;
    welcome.remove();
    if (thread.tasks.includes(task_id)) {
      refreshNewest();
    } else {
      thread.tasks.push(task_id);
      add(task_id);
    }
    sessionStorage.setItem(key, JSON.stringify(thread));
  });

  const examples = agent.examples
    .slice(0, 4)
    .map((words) => button("small", () => box.suggest(words), h("span", "clip", words)));
  const text =
    "What you send starts a real task: its tools are called, and its approvals go to the inbox.";
  const welcome = empty("chat", `Talk to ${agent.name}`, text, examples);
  if (!thread.tasks.length) log.append(welcome);
  prompt();
  thread.tasks.forEach(add);

  const afresh = () => {
    sessionStorage.removeItem(key);
    closed.abort();
    restart();
  };
  const about = h(
    "div",
    "chat-about",
    h("h2", "", agent.name),
    agent.description !== agent.name && h("p", "muted clip", agent.description),
  );
  const head = h(
    "header",
    "card-head",
    about,
    button("small", afresh, icon("plus"), "New conversation"),
  );
  return [head, log, box.element];
}

/** @param {Agent[]} agents @param {Agent | undefined} chosen */
function picker(agents, chosen) {
  /** @type {[string, (agent: Agent) => boolean][]} */
  const groups = [
    ["Served", (agent) => !agent.private],
    ["Private", (agent) => agent.private && agent.kind !== "peer"],
    ["Peers", (agent) => agent.kind === "peer"],
  ];
  /** @param {Agent} agent */
  const entry = (agent) => {
    const props = {
      href: address(["try", agent.name]),
      "aria-current": agent === chosen && "page",
    };
    return h("a", props, icon(AGENT_KINDS[agent.kind].icon), h("span", "clip", agent.name));
  };
  const lists = groups.map(
    ([title, fits]) =>
      agents.some(fits) && [h("h2", "label", title), agents.filter(fits).map(entry)],
  );
  return h("nav", { class: "picker", "aria-label": "Agents" }, lists);
}

/** @param {Visit} visit */
export function tryPage({ main, id, session, signal }) {
  const about = ["Talk to any agent as the caller ", h("code", "", session.sends_as), "."];
  const body = h("div", "try", loading());
  fill(main, pageHead("Try it", about), body);
  const read = async () => {
    /** @type {Agent[]} */
    const all = await get(["agents"], {}, signal);
    const agents = all.filter((each) => each.kind !== "export");
    const agent = id
      ? agents.find((each) => each.name === id)
      : (agents.find((each) => !each.private) ?? agents[0]);
    show(body, null, () => {
      const room = h("section", "card chat");
      const none = () => empty("search", "There is no such agent", "Pick one from the list.");
      const open = () => fill(room, agent ? chat(agent, signal, open) : none());
      open();
      return [picker(agents, agent), room];
    });
    body.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest", inline: "center" });
    return Infinity;
  };
  live(signal, read, ({ message }) =>
    fill(body, empty("alert", "The agents cannot be listed", sentence(message))),
  );
}
