// The picture of agents, the peers that they call and the tools that they use.

import { get, live } from "./api.js";
import { fill, h, show, svg } from "./dom.js";
import { count, sentence } from "./format.js";
import { icon } from "./icons.js";
import { layout } from "./layout.js";
import { AGENT_KINDS, health, nodeDetails, toolTags, trust } from "./party.js";
import { banner, button, effectTag, empty, loading, pageHead } from "./widgets.js";

/** In pixels: the head of a box, and a tool's line in it. */
const [HEAD, LINE] = [58, 28];

/** A server's box lists more tools than this only if agents use them. */
const FEW_TOOLS = 8;

const SMALLEST_ZOOM = 0.7;

/**
 * @typedef {object} Node
 * @property {string} id
 * @property {string} name
 * @property {Agent} [agent]
 * @property {Party} [party]
 * @property {string[]} lines The tools in its box.
 * @property {number} unlisted How many more it has.
 *
 * @typedef {import("./layout.js").Edge & {tool?: string}} Call
 */

/** @param {string} tool */
function split(tool) {
  const dot = tool.indexOf(".");
  return { server: tool.slice(0, dot), name: tool.slice(dot + 1) };
}

/** @param {SystemMap} map */
function graph({ agents, peers, servers }) {
  const used = agents.flatMap((agent) => agent.tools.map(split));
  /** @type {Node[]} */
  const nodes = agents.map((agent) => {
    const party = peers.find((peer) => peer.name === agent.name);
    return { id: `agent ${agent.name}`, name: agent.name, agent, party, lines: [], unlisted: 0 };
  });
  for (const party of servers) {
    const offered = party.tools.map((tool) => tool.name);
    const own = used.filter((tool) => tool.server === party.name).map((tool) => tool.name);
    const lines = [...new Set([...own, ...(offered.length <= FEW_TOOLS ? offered : [])])];
    const unlisted = offered.filter((name) => !lines.includes(name)).length;
    nodes.push({ id: `server ${party.name}`, name: party.name, party, lines, unlisted });
  }
  const byId = new Map(nodes.map((node) => [node.id, node]));
  /** @type {Call[]} */
  const calls = agents.flatMap(({ name, delegates, tools }) => [
    ...delegates.map((to) => ({ from: `agent ${name}`, to: `agent ${to}`, port: HEAD / 2 })),
    ...tools.map(split).map(({ server, name: tool }) => {
      const line = byId.get(`server ${server}`)?.lines.indexOf(tool) ?? 0;
      return {
        from: `agent ${name}`,
        to: `server ${server}`,
        tool,
        port: HEAD + LINE * (line + 0.5),
      };
    }),
  ]);
  return { nodes, calls: calls.filter((call) => byId.has(call.to)) };
}

/** @param {Node} node */
function nodeBody({ name, agent, party, lines, unlisted }) {
  const kind = agent ? AGENT_KINDS[agent.kind] : { label: "MCP", icon: "tool" };
  const about = [
    kind.label,
    agent?.model,
    agent?.private && !party && agent.kind !== "export" && "private",
  ]
    .filter(Boolean)
    .join(" · ");
  const state = party && h("span", `health ${health(party)[0]}`, h("i", "dot"), health(party)[1]);
  const pin = party && h("span", `mark ${trust(party)[0]}`, icon(trust(party)[2]), trust(party)[1]);
  const title = h("span", "node-line", h("strong", { class: "clip", title: name }, name), state);
  const words = h(
    "span",
    "node-words",
    title,
    h(
      "span",
      "node-line muted",
      h("span", "clip", about),
      pin || (agent?.effect && effectTag(agent.effect)),
    ),
  );
  const rows = lines.map((line) => {
    const tool = party?.tools.find((each) => each.name === line);
    // Resources and prompts go by names such as `resources/read`, and are not listed.
    const absent = party?.is_up && !line.includes("/") && h("span", "mark bad", "not offered");
    return h("span", "tool", h("code", "clip", line), tool ? toolTags(tool) : absent);
  });
  return [
    h(
      "span",
      "node-head",
      h("span", `emblem is-${agent?.kind ?? "server"}`, icon(kind.icon)),
      words,
    ),
    rows,
    unlisted > 0 && h("span", "tool muted", `${count(unlisted, "tool")} that no agent names`),
  ];
}

/** @param {ReturnType<typeof graph>} parts @param {string} chosen @param {(id: string) => void} choose */
function picture({ nodes, calls }, chosen, choose) {
  const boxes = nodes.map(({ id, agent, lines, unlisted }) => {
    const height = HEAD + LINE * (lines.length + Math.sign(unlisted));
    return { id, height, isServer: !agent };
  });
  const { spot, lines, width, height } = layout(boxes, calls);
  const touches = (/** @type {Call} */ call) => call.from === chosen || call.to === chosen;
  const near = new Set([chosen, ...calls.filter(touches).flatMap((call) => [call.from, call.to])]);
  const wires = lines.map(({ edge, path, end: [x, y] }) => {
    const kind = `wire ${edge.tool ? "to-tool" : ""} ${!chosen ? "" : touches(edge) ? "lit" : "dim"}`;
    return svg(
      "g",
      kind,
      svg("path", { d: path }),
      svg("path", { class: "tip", d: `M${x} ${y}l-6 -3.5v7z` }),
    );
  });
  const buttons = nodes.map((node) => {
    const { x, y, width, height } = spot(node.id);
    const props = {
      class: `node ${chosen && !near.has(node.id) ? "dim" : ""} ${node.agent?.kind === "peer" ? "is-remote" : ""}`,
      style: { left: `${x}px`, top: `${y}px`, width: `${width}px`, height: `${height}px` },
      "aria-pressed": String(node.id === chosen),
      onclick: () => choose(node.id === chosen ? "" : node.id),
    };
    return h("button", props, nodeBody(node));
  });
  const style = {
    width: `${width}px`,
    height: `${height}px`,
    "--head": `${HEAD}px`,
    "--line-height": `${LINE}px`,
  };
  return h(
    "div",
    { class: "picture", style },
    svg("svg", { width, height, "aria-hidden": "true" }, wires),
    buttons,
  );
}

function legend() {
  /** @type {[Child, string][]} */
  const entries = [
    [effectTag("read"), "changes nothing"],
    [effectTag("idempotent"), "safe to repeat"],
    [effectTag("write"), "never repeated unasked"],
    [effectTag("irreversible"), "cannot be undone"],
    [h("span", "mark wait", icon("person")), "a person approves"],
  ];
  return h(
    "footer",
    "card-foot legend muted",
    entries.map(([sign, text]) => h("span", "", sign, text)),
  );
}

/** @param {Visit} visit */
export function mapPage({ main, signal }) {
  let [parts, chosen] = [graph({ agents: [], peers: [], servers: [] }), ""];
  const [notices, canvas] = [h("div", "stack tight notices"), h("div", "canvas", loading())];
  const aside = h("aside", { class: "inspector", "aria-label": "Details", hidden: true });
  const check = () => {
    again.disabled = true;
    refresh();
  };
  const again = button("", check, icon("restart"), "Check again");
  const onkeydown = (/** @type {KeyboardEvent} */ event) => event.key === "Escape" && choose("");
  const board = h(
    "section",
    { class: "card", onkeydown },
    h("div", "fall", canvas, aside),
    legend(),
  );
  const head = pageHead(
    "Map",
    "Agents, the peers that they call and the tools that they use.",
    again,
  );
  fill(main, head, h("div", "stack", notices, board));

  /** Shrinks the picture to its room, as far as it stays legible. Past that it scrolls. */
  function fit() {
    const drawn = canvas.querySelector("svg[width]")?.getAttribute("width");
    const zoom = Math.min(
      1,
      Math.max(SMALLEST_ZOOM, (canvas.clientWidth - 2) / Number(drawn ?? 1)),
    );
    canvas.style.setProperty("--zoom", String(zoom));
  }
  const room = new ResizeObserver(() => requestAnimationFrame(fit));
  room.observe(canvas);
  signal.addEventListener("abort", () => room.disconnect());

  /** @param {string} id */
  function choose(id) {
    chosen = id;
    draw();
    if (id) aside.scrollIntoView({ block: "nearest" });
  }
  function draw() {
    const { nodes, calls } = parts;
    const node = nodes.find((each) => each.id === chosen);
    show(notices, nodes, () =>
      nodes.map(({ id, name, party }) => {
        const review = () => button("small", () => choose(id), "Review");
        const changes = party?.difference?.changes.map((change) => change.what).join(", ");
        return [
          party?.trouble &&
            banner("bad", "alert", `${name} does not answer`, sentence(party.trouble)),
          changes &&
            banner("wait", "shield", `${name} has changed since it was pinned`, changes, review()),
        ];
      }),
    );
    show(canvas, [parts, chosen], () => picture(parts, node ? chosen : "", choose));
    const callers = nodes.filter(({ id }) =>
      calls.some((call) => call.from === id && call.to === chosen),
    );
    aside.hidden = !node;
    fit();
    const names = callers.map((each) => each.name);
    show(aside, [node], () => node && nodeDetails(node, names, check, () => choose("")));
  }
  const read = async () => {
    parts = graph(await get(["map"], {}, signal).finally(() => (again.disabled = false)));
    draw();
    return 30_000;
  };
  const refresh = live(signal, read, ({ message }) =>
    fill(canvas, empty("alert", "There is no map", sentence(message))),
  );
}
