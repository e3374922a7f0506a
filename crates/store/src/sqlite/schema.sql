-- Times are microseconds since 1970. States are A2A's numbers.

CREATE TABLE tasks (
    -- The first half of the id. It grows, so a new task is an append.
    number        INTEGER PRIMARY KEY,
    id            BLOB NOT NULL,
    owner         TEXT NOT NULL,
    agent         TEXT NOT NULL,
    context_id    TEXT NOT NULL,
    -- Whether context_id begins with number, by which the task is then found instead.
    opens_context INTEGER NOT NULL,
    parent        BLOB,
    state         INTEGER NOT NULL,
    updated_at    INTEGER NOT NULL,
    version       INTEGER NOT NULL,
    wake_at       INTEGER,
    last_segment  INTEGER NOT NULL
);

-- A list without a state merges the ranges of all states, which saves every commit an index.
CREATE INDEX tasks_by_status ON tasks (owner, agent, state, updated_at);
CREATE INDEX tasks_by_context ON tasks (context_id) WHERE NOT opens_context;
CREATE INDEX tasks_by_wake ON tasks (wake_at) WHERE wake_at IS NOT NULL;
CREATE INDEX tasks_by_parent ON tasks (parent) WHERE parent IS NOT NULL;

-- The size of each range of tasks_by_status.
CREATE TABLE task_counts (
    owner TEXT NOT NULL,
    agent TEXT NOT NULL,
    state INTEGER NOT NULL,
    tasks INTEGER NOT NULL,
    PRIMARY KEY (owner, agent, state)
) WITHOUT ROWID;

-- Each task's log is a chain that starts at tasks.last_segment. So this table needs no index and
-- only a purge does anything but append to it. Columns are ordered so that the commonest reads can stop early.
CREATE TABLE segments (
    id           INTEGER PRIMARY KEY,
    previous     INTEGER,
    last_seq     INTEGER NOT NULL,
    conversation BLOB NOT NULL,
    artifacts    BLOB NOT NULL,
    journal      BLOB NOT NULL
);

-- One row a commit: for each message its key, task and time, in 40 bytes. See messages.rs.
CREATE TABLE messages (
    id    INTEGER PRIMARY KEY,
    taken BLOB NOT NULL
);

CREATE TABLE signals (
    id   INTEGER PRIMARY KEY,
    task BLOB NOT NULL,
    body BLOB NOT NULL
);
CREATE INDEX signals_by_task ON signals (task);

CREATE TABLE items (
    arrival INTEGER PRIMARY KEY,
    id      TEXT NOT NULL UNIQUE,
    task    BLOB NOT NULL,
    is_open INTEGER NOT NULL,
    body    BLOB NOT NULL
);
CREATE INDEX open_items ON items (arrival) WHERE is_open;
CREATE INDEX items_by_task ON items (task);

-- One row for each count, found by the root of its tree of tasks.
CREATE TABLE decisions (
    id          INTEGER PRIMARY KEY,
    root        BLOB NOT NULL,
    has_dissent INTEGER NOT NULL,
    body        BLOB NOT NULL
);
CREATE INDEX decisions_by_root ON decisions (root, has_dissent);

-- Encrypted.
CREATE TABLE webhooks (
    task BLOB NOT NULL,
    id   TEXT NOT NULL,
    body BLOB NOT NULL,
    PRIMARY KEY (task, id)
) WITHOUT ROWID;

-- The outbox. A lane exists while it has letters; due_at and failures are about the oldest.
CREATE TABLE lanes (
    name     TEXT PRIMARY KEY,
    due_at   INTEGER NOT NULL,
    failures INTEGER NOT NULL
) WITHOUT ROWID;
CREATE INDEX lanes_by_due ON lanes (due_at);

CREATE TABLE letters (
    id   INTEGER PRIMARY KEY,
    lane TEXT NOT NULL,
    body BLOB NOT NULL
);
CREATE INDEX letters_by_lane ON letters (lane);

CREATE TABLE audit (
    seq    INTEGER PRIMARY KEY,
    hash   TEXT NOT NULL,
    record TEXT NOT NULL
);

-- One row: where the log ends. So a log whose last rows are gone does not pass for a shorter one.
CREATE TABLE audit_head (
    seq  INTEGER NOT NULL,
    hash TEXT NOT NULL
);
INSERT INTO audit_head VALUES (0, '');

-- Grants, registered clients and callers' tokens. Encrypted.
CREATE TABLE keyring (
    name    TEXT PRIMARY KEY,
    version INTEGER NOT NULL,
    body    BLOB NOT NULL
);

-- The next write of the keyring's entry with this name moves a row to signals.
CREATE TABLE waiters (
    name   TEXT NOT NULL,
    task   BLOB NOT NULL,
    signal BLOB NOT NULL,
    PRIMARY KEY (name, task)
) WITHOUT ROWID;
CREATE INDEX waiters_by_task ON waiters (task);

CREATE TABLE definitions (
    id   TEXT PRIMARY KEY,
    text TEXT NOT NULL
);

-- What each MCP server and peer is believed to be.
CREATE TABLE pins (
    party TEXT PRIMARY KEY,
    body  TEXT NOT NULL
);
