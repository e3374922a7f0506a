// The list of what waits for a person.

import { address } from "./api.js";
import { fill, h, show, sync } from "./dom.js";
import { count } from "./format.js";
import { inbox } from "./frame.js";
import { icon } from "./icons.js";
import { visible } from "./json.js";
import { ago, badge, button, chain, empty, loading, pageHead } from "./widgets.js";

const STEP = 100;

/** @type {Record<Item["kind"], {label: string, icon: string}>} */
export const KINDS = {
  approval: { label: "Approval", icon: "shield" },
  unknown_outcome: { label: "Unknown outcome", icon: "alert" },
  undecided: { label: "Undecided", icon: "ballot" },
};

/** @param {ItemLine} item */
function row(item) {
  const kind = KINDS[item.kind];
  const isSplit = item.kind !== "undecided" && item.has_dissent;
  const title = [h("strong", "", item.callee), badge("calm", kind.label)];
  const words = h(
    "div",
    "item-words",
    h("div", "item-title", title, isSplit && badge("wait", "Dissent", "alert")),
    h("code", "clip", visible(item.arguments)),
    h("div", "item-meta muted", chain(item.agents), h("span", "", `· requested by ${item.caller}`)),
  );
  const expiry = item.expires_at && h("span", "", "expires ", ago(item.expires_at));
  const times = h("div", "item-times muted", ago(item.created_at), expiry);
  const emblem = h("span", "emblem wait", icon(kind.icon));
  const props = { class: "item", href: address(["inbox", item.id]) };
  return h("li", "", h("a", props, emblem, words, times, icon("chevron")));
}

/** @param {Session} session */
function nothing({ is_operator, roles }) {
  const yours = roles.length
    ? `Approvals and decisions for ${roles.join(", ")} appear here, except those of tasks that you started.`
    : "You have no role, so no item can be yours. Ask the operator for one.";
  const all =
    "Calls that cannot be undone, calls with an unknown outcome, and votes without a winner appear here.";
  return empty("check", "Nothing waits for you", is_operator ? all : yours);
}

/** @param {Visit} visit */
export function inboxPage({ main, session, signal }) {
  const [list, foot] = [h("ul", "items"), h("div")];
  const head = pageHead("Inbox", "What waits for a person, oldest first.");
  fill(main, head, h("div", "card", list, foot));
  const more = () => {
    inbox.limit += STEP;
    inbox.refresh();
  };
  const draw = () => {
    const { digest } = inbox;
    const shown = digest?.items ?? [];
    const entries = shown.map((item) => ({ key: item.id, state: item, make: () => row(item) }));
    sync(list, entries);
    show(foot, [digest?.total, shown.length], () => {
      if (!digest) return loading();
      if (!digest.total) return nothing(session);
      const rest = digest.total > shown.length && button("small", more, "Show more");
      return h("footer", "card-foot muted", count(digest.total, "item"), rest);
    });
  };
  inbox.changes.addEventListener("change", draw, { signal });
  inbox.refresh();
  draw();
}
