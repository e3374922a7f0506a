// The waterfall's time axis. A day's wait for a person must not squeeze the calls into one pixel.

/** An idle stretch that is shorter than this many milliseconds is drawn to scale. */
const SHORTEST_GAP = 1000;

/** The share of the width that one shortened wait gets, and that all of them get at most. */
const [GAP_SHARE, ALL_GAPS_SHARE] = [0.13, 0.45];

/** @typedef {{from: number, to: number}} Stretch */

/**
 * The stretches in which nothing began, ended or ran, and that would take more than their share.
 *
 * @param {number[]} instants Sorted.
 * @param {Stretch[]} busy
 */
function longWaits(instants, busy) {
  const work = busy.toSorted((a, b) => a.from - b.from);
  /** @type {Stretch[]} */
  const idle = [];
  let [next, busyUntil] = [0, -Infinity];
  for (let index = 1; index < instants.length; index++) {
    const [from, to] = [instants[index - 1], instants[index]];
    while (next < work.length && work[next].from <= from)
      busyUntil = Math.max(busyUntil, work[next++].to);
    if (busyUntil <= from && to - from >= SHORTEST_GAP) idle.push({ from, to });
  }
  const rest = instants[instants.length - 1] - instants[0] - length(idle);
  return idle.filter(({ from, to }) => to - from > rest * GAP_SHARE * 2);
}

/** @param {Stretch[]} stretches */
function length(stretches) {
  return stretches.reduce((sum, { from, to }) => sum + to - from, 0);
}

/**
 * @param {number[]} times When anything began or ended. There is at least one.
 * @param {Stretch[]} busy When calls ran.
 * @param {boolean} shortens Whether long waits are shortened.
 */
export function timeScale(times, busy, shortens) {
  const instants = times.toSorted((a, b) => a - b);
  const [start, end] = [instants[0], instants[instants.length - 1]];
  const waits = longWaits(instants, busy);
  const gaps = shortens ? waits : [];
  const gapWidth = Math.min(GAP_SHARE, ALL_GAPS_SHARE / gaps.length);
  const perMilli = (1 - gapWidth * gaps.length) / Math.max(end - start - length(gaps), 0.001);

  /** From 0 to 1. No instant is inside a gap. @param {number} time */
  const place = (time) => {
    const passed = gaps.filter((gap) => gap.to <= time);
    return (time - start - length(passed)) * perMilli + passed.length * gapWidth;
  };
  let skipped = 0;
  const bands = gaps.map(({ from, to }, index) => {
    const left = (from - start - skipped) * perMilli + index * gapWidth;
    skipped += to - from;
    return { left, width: gapWidth, length: to - from };
  });
  return { place, bands, start, end, hasLongWaits: waits.length > 0 };
}
