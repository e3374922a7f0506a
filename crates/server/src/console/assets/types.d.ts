// The replies of the admin API, as far as the pages read them. This file is not served.

type Child = Node | string | null | undefined | false | Child[];
type Tone = "good" | "bad" | "wait" | "busy" | "calm";
type Effect = "read" | "idempotent" | "write" | "irreversible";

interface JSON {
  rawJSON(text: string): unknown;
}

interface Session {
  id: string;
  roles: string[];
  name: string | null;
  is_operator: boolean;
  sends_as: string;
  csrf_token: string;
  version: string;
}

interface Ways {
  session: Session | null;
  has_auth: boolean;
  providers: { name: string; url: string }[];
}

/** What a page is given. */
interface Visit {
  main: HTMLElement;
  /** The part of the path after the page's name. */
  id: string;
  query: URLSearchParams;
  session: Session;
  /** Aborts when the page is left. */
  signal: AbortSignal;
}

interface Summary {
  id: string;
  agent: string;
  caller: string;
  context_id: string;
  parent_id: string | null;
  state: string;
  updated_at: string;
}

interface TaskList {
  tasks: Summary[];
  next_page_token: string;
  total: number;
  examined: number;
}

interface Excerpt {
  id: string;
  input: string;
  status: string;
}

interface Piece {
  text?: string;
  data?: unknown;
  url?: string;
  file: string;
  size?: number;
  filename: string;
  media_type: string;
}

interface Usage {
  turns: number;
  input_tokens: number;
  output_tokens: number;
}

interface Ruling {
  verdict: "approve" | "deny" | "retry" | { settle: unknown };
  by: string;
  reason?: string;
}

interface Ballot {
  agent: string;
  value: unknown;
  outcome: "chosen" | "outvoted" | "failed_check" | "error" | "timeout";
  reason: string;
}

interface Decision {
  task_id: string;
  agents: string[];
  step: string;
  round: number;
  rule: string | { quorum: number };
  ballots: Ballot[];
  value: unknown;
  ruling?: Ruling;
  at: string;
}

interface Activity {
  kind: string;
  name: string;
  step?: string;
  task_id: string;
  path?: string;
  standing: "running" | "waiting" | "done" | "failed" | "unknown" | "ruled" | "called_off";
  state?: string;
  started_at: string;
  ended_at?: string;
  reason?: string;
  effect?: Effect;
  usage?: Usage;
  item_id?: string;
  ruling?: Ruling;
  decision?: Decision;
  children?: Activity[];
}

interface Story {
  summary: Summary;
  revision: string;
  messages: { role: string; pieces: Piece[] }[];
  status: Piece[];
  artifacts: { name: string; pieces: Piece[] }[];
  timeline: Activity;
}

interface Item {
  id: string;
  kind: "approval" | "unknown_outcome" | "undecided";
  task_id: string;
  root_task_id: string;
  agents: string[];
  caller: string;
  callee: string;
  arguments: unknown;
  reason: string;
  by: string[];
  created_at: string;
  expires_at: string | null;
  decisions: Decision[];
}

type ItemLine = Pick<
  Item,
  "id" | "kind" | "callee" | "agents" | "caller" | "created_at" | "expires_at"
> & { arguments: string; has_dissent: boolean };

interface InboxDigest {
  revision: string;
  total: number;
  items: ItemLine[];
}

interface ItemReport {
  item: Item;
  activity: Activity;
}

interface Agent {
  name: string;
  description: string;
  private: boolean;
  allow: string[] | null;
  examples: string[];
  input_schema: Schema | null;
  kind: "workflow" | "model" | "command" | "http" | "function" | "peer" | "export";
  effect: Effect | null;
  model: string | null;
  delegates: string[];
  tools: string[];
}

interface Schema {
  type?: unknown;
  title?: unknown;
  description?: unknown;
  enum?: unknown;
  required?: unknown;
  properties?: Record<string, Schema>;
}

interface Tool {
  name: string;
  description: string;
  effect: Effect;
  is_effect_assumed: boolean;
  needs_approval: boolean;
  is_withheld: boolean;
}

interface Party {
  name: string;
  is_up: boolean | null;
  trouble: string | null;
  is_pinned: boolean;
  difference: { digest: string; changes: { what: string; pinned: any; now: any }[] } | null;
  tools: Tool[];
}

interface SystemMap {
  agents: Agent[];
  peers: Party[];
  servers: Party[];
}
