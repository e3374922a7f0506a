// Where the boxes of the map go: in columns, each to the right of those that call it.

const [WIDTH, SERVER_WIDTH, COLUMN_GAP, ROW_GAP, MARGIN] = [196, 272, 72, 18, 24];

/** The room that lines get where they pass through a column. */
const LANE = 2;

/**
 * @typedef {object} Box
 * @property {string} id
 * @property {number} height
 * @property {boolean} isServer
 *
 * @typedef {object} Edge
 * @property {string} from
 * @property {string} to
 * @property {number} port How far below its box's top it arrives.
 *
 * @typedef {Box & {column: number, x: number, y: number, width: number, pulls: Placed[]}} Placed
 */

/** Each agent's column. A call that closes a circle counts for nothing. @param {Box[]} boxes @param {Edge[]} edges */
function columnsOf(boxes, edges) {
  const agents = new Set(boxes.filter((box) => !box.isServer).map((box) => box.id));
  const calls = Map.groupBy(
    edges.filter((edge) => agents.has(edge.to)),
    (edge) => edge.from,
  );
  const callees = (/** @type {string} */ id) => calls.get(id)?.map((edge) => edge.to) ?? [];
  /** Callers before their callees. @type {string[]} */
  const order = [];
  const unseen = new Set(agents);
  /** @type {(id: string) => void} */
  const visit = (id) => {
    if (!unseen.delete(id)) return;
    callees(id).forEach(visit);
    order.unshift(id);
  };
  agents.forEach(visit);
  const columns = new Map(order.map((id) => [id, 0]));
  for (const id of order) {
    agents.delete(id);
    for (const callee of callees(id).filter((each) => agents.has(each))) {
      columns.set(callee, Math.max(columns.get(callee) ?? 0, (columns.get(id) ?? 0) + 1));
    }
  }
  return columns;
}

/** @param {Placed} box */
function middle(box) {
  return box.y + box.height / 2;
}

/** Stacks a column, with each box as near as it can be to those that pull it. @param {Placed[]} column */
function settle(column) {
  const wish = (/** @type {Placed} */ box) =>
    box.pulls.length
      ? box.pulls.reduce((sum, other) => sum + middle(other), 0) / box.pulls.length
      : Infinity;
  /** Boxes that touch move as one. @type {{boxes: Placed[], height: number, wishes: number}[]} */
  const runs = [];
  const top = (/** @type {typeof runs[0]} */ run) =>
    Math.max(MARGIN, run.wishes / run.boxes.length);
  for (const box of column.toSorted((a, b) => wish(a) - wish(b) || 0)) {
    const last = runs.at(-1);
    const wanted = box.pulls.length
      ? wish(box) - box.height / 2
      : last
        ? top(last) + last.height
        : MARGIN;
    let run = { boxes: [box], height: box.height + ROW_GAP, wishes: wanted };
    for (let above; (above = runs.at(-1)) && top(above) + above.height > top(run); runs.pop()) {
      const wishes = above.wishes + run.wishes - run.boxes.length * above.height;
      run = { boxes: [...above.boxes, ...run.boxes], height: above.height + run.height, wishes };
    }
    runs.push(run);
  }
  for (const run of runs) {
    let y = Math.round(top(run));
    for (const box of run.boxes) [box.y, y] = [y, y + box.height + ROW_GAP];
  }
}

/** @param {number[][]} points */
function curve(points) {
  const steps = points.slice(1).map(([x, y], index) => {
    const [lastX, lastY] = points[index];
    const bend = Math.max(Math.abs(x - lastX) / 2, COLUMN_GAP / 2);
    return `C${lastX + bend} ${lastY} ${x - bend} ${y} ${x} ${y}`;
  });
  return `M${points[0].join(" ")}${steps.join("")}`;
}

/** The way of a call back to the left, beneath both boxes. @param {number[]} start @param {number[]} end @param {number} below */
function detour([fromX, fromY], [toX, toY], below) {
  const out = `C${fromX + MARGIN} ${fromY} ${fromX + MARGIN} ${below} ${fromX} ${below}`;
  const back = `C${toX - MARGIN} ${below} ${toX - MARGIN} ${toY} ${toX} ${toY}`;
  return `M${fromX} ${fromY}${out}H${toX}${back}`;
}

/**
 * @template {Edge} E
 * @param {Box[]} boxes @param {E[]} edges Only between these boxes.
 */
export function layout(boxes, edges) {
  const columns = columnsOf(boxes, edges);
  const last = Math.max(0, ...columns.values()) + 1;
  /** @type {Map<string, Placed>} */
  const placed = new Map();
  /** @type {(box: Box, column: number) => Placed} */
  const place = (box, column) => {
    const width = box.isServer ? SERVER_WIDTH : WIDTH;
    const spot = placed.get(box.id) ?? {
      ...box,
      column,
      width,
      x: MARGIN + column * (WIDTH + COLUMN_GAP),
      y: 0,
      pulls: [],
    };
    placed.set(box.id, spot);
    return spot;
  };
  const spots = new Map(boxes.map((box) => [box.id, place(box, columns.get(box.id) ?? last)]));
  const spot = (/** @type {string} */ id) => /** @type {Placed} */ (spots.get(id));
  const routes = edges.map((edge) => {
    const [from, to] = [spot(edge.from), spot(edge.to)];
    const route = [from];
    for (let column = from.column + 1; column < to.column; column++) {
      route.push(place({ id: `lane ${column} ${from.id}`, height: LANE, isServer: false }, column));
    }
    route.push(to);
    if (from.column < to.column)
      route.slice(1).forEach((stop, index) => stop.pulls.push(route[index]));
    return route;
  });

  const stacks = Map.groupBy(placed.values(), (box) => box.column);
  const sweep = () => {
    for (let column = 0; column <= last; column++) settle(stacks.get(column) ?? []);
  };
  sweep();
  // Once more, with the first column beside what it calls.
  for (const [from, next] of routes)
    if (from.column === 0 && next.column > 0) from.pulls.push(next);
  sweep();

  const lines = routes.map((route, index) => {
    const [from, to] = [route[0], route[route.length - 1]];
    const lanes = route
      .slice(1, -1)
      .flatMap((lane) => [lane.x, lane.x + lane.width].map((x) => [x, middle(lane)]));
    const [start, end] = [
      [from.x + from.width, middle(from)],
      [to.x, to.y + edges[index].port],
    ];
    const below = Math.max(from.y + from.height, to.y + to.height) + ROW_GAP / 2;
    const path =
      from.column < to.column ? curve([start, ...lanes, end]) : detour(start, end, below);
    return { edge: edges[index], path, end };
  });
  const all = [...placed.values()];
  const width = Math.max(0, ...all.map((box) => box.x + box.width)) + MARGIN;
  const height = Math.max(0, ...all.map((box) => box.y + box.height)) + MARGIN;
  return { spot, lines, width, height };
}
