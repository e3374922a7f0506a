-- Every write is one call of a function, and so one round trip. No transaction ever waits for a
-- node, so one that is paused holds no lock.

-- The changes of a batch that must be refused. It locks what it has checked.
CREATE FUNCTION fenced_off(me bigint, ids uuid[], versions bigint[]) RETURNS uuid[]
LANGUAGE plpgsql AS $$
BEGIN
    -- Until this commit is over, the node cannot be expelled.
    PERFORM FROM nodes WHERE id = me FOR KEY SHARE;
    IF NOT FOUND THEN
        RETURN ids;
    END IF;
    RETURN ARRAY(
        SELECT c.id FROM unnest(ids, versions) c (id, version)
        WHERE c.version > 1 AND NOT EXISTS (
            SELECT FROM tasks t
            WHERE t.id = c.id AND t.version = c.version - 1 AND coalesce(t.node, me) = me
            FOR NO KEY UPDATE));
END $$;

-- The hash is that of `audit::Head::after` in the engine.
CREATE FUNCTION append_to_audit(entry text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    WITH head AS (
        UPDATE audit_head SET seq = seq + 1, hash = encode(
            sha256(convert_to(hash || E'\n' || (seq + 1) || E'\n' || entry, 'UTF8')), 'hex')
        RETURNING seq, hash)
    -- A row that was slipped in past the head must not stop the server. It is a fault either way.
    INSERT INTO audit SELECT seq, hash, entry FROM head
    ON CONFLICT (seq) DO UPDATE SET hash = excluded.hash, record = excluded.record;
END $$;

-- Keeps a write of the keyring from passing a wait for it unseen.
CREATE FUNCTION keyring_lock() RETURNS bigint LANGUAGE sql STABLE
RETURN 'keyring'::regclass::oid::bigint;

-- What only some commits have. See `Extra` in batch.rs for the meaning of the columns.
CREATE FUNCTION commit_extras(
    me bigint, kinds text[], of_tasks uuid[], names bytea[], numbers bigint[], bodies bytea[]
) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    e record;
BEGIN
    -- Lanes before the audit log, and in one order, so that two nodes cannot deadlock. The update
    -- that changes nothing locks a lane, which then is not removed as empty.
    IF 'letter' = ANY (kinds) THEN
        INSERT INTO lanes (name, due_at, failures, agent)
        SELECT DISTINCT ON (x.name) x.name, 0, 0, t.agent
        FROM unnest(kinds, of_tasks, names) x (kind, task, name) JOIN tasks t ON t.id = x.task
        WHERE x.kind = 'letter' ORDER BY x.name
        ON CONFLICT (name) DO UPDATE SET due_at = 0 WHERE FALSE;
    END IF;
    FOR e IN
        SELECT * FROM unnest(kinds, of_tasks, names, numbers, bodies) x (kind, task, name, number, body)
    LOOP
        CASE e.kind
        WHEN 'signal taken' THEN
            DELETE FROM signals WHERE id = e.number;
        WHEN 'signal sent' THEN
            INSERT INTO signals (task, node, body) VALUES (e.task, me, e.body);
        WHEN 'item opened' THEN
            INSERT INTO items (id, task, is_open, body) VALUES (e.name, e.task, TRUE, e.body);
        WHEN 'item closed' THEN
            UPDATE items SET is_open = FALSE WHERE id = e.name;
        WHEN 'audit' THEN
            PERFORM append_to_audit(convert_from(e.body, 'UTF8'));
        WHEN 'decision' THEN
            INSERT INTO decisions (root, has_dissent, body) VALUES (e.task, e.number = 1, e.body);
        WHEN 'webhook set' THEN
            INSERT INTO webhooks VALUES (e.task, e.name, e.body)
            ON CONFLICT (task, id) DO UPDATE SET body = excluded.body;
        WHEN 'webhook deleted' THEN
            DELETE FROM webhooks WHERE task = e.task AND id = e.name;
        WHEN 'letter' THEN
            INSERT INTO letters (lane, body) VALUES (e.name, e.body);
        WHEN 'wait' THEN
            PERFORM pg_advisory_xact_lock_shared(keyring_lock());
            IF coalesce((SELECT version FROM keyring WHERE name = e.name), 0) = e.number THEN
                INSERT INTO waiters VALUES (e.name, e.task, e.body)
                ON CONFLICT (name, task) DO UPDATE SET signal = excluded.signal;
            ELSE
                INSERT INTO signals (task, body) VALUES (e.task, e.body);
            END IF;
        END CASE;
    END LOOP;
END $$;

-- Stores a batch with at most one change for each task. If any is fenced off, it stores nothing
-- and gives those. A task or a message that is there already is a unique_violation.
CREATE FUNCTION commit_batch(
    me bigint,
    ids uuid[], versions bigint[], owners bytea[], agent_names text[], contexts bytea[],
    opens boolean[], parents uuid[], states smallint[], times bigint[], wakes bigint[],
    holders bigint[], stamps bigint[],
    seqs bigint[], conversations bytea[], artifact_logs bytea[], journals bytea[],
    message_keys uuid[], message_tasks uuid[], message_times bigint[],
    kinds text[], of_tasks uuid[], names bytea[], numbers bigint[], bodies bytea[]
) RETURNS uuid[] LANGUAGE plpgsql AS $$
DECLARE
    refused uuid[] := fenced_off(me, ids, versions);
BEGIN
    IF refused <> '{}' THEN
        RETURN refused;
    END IF;

    INSERT INTO task_counts AS counts
    SELECT owner, agent, state, (SELECT slot FROM nodes WHERE id = me), sum(growth)
    FROM (
        SELECT *, 1 FROM unnest(owners, agent_names, states)
        UNION ALL
        SELECT t.owner, t.agent, t.state, -1
        FROM unnest(ids, versions) c (id, version) JOIN tasks t ON t.id = c.id WHERE c.version > 1
    ) c (owner, agent, state, growth)
    GROUP BY 1, 2, 3 HAVING sum(growth) <> 0 ORDER BY 1, 2, 3
    ON CONFLICT (owner, agent, state, slot) DO UPDATE SET tasks = counts.tasks + excluded.tasks;

    IF 1 = ANY (versions) THEN
        INSERT INTO tasks (id, version, owner, agent, context_id, opens_context, parent, state,
            updated_at, wake_at, node, stamp, last_seq)
        SELECT * FROM unnest(ids, versions, owners, agent_names, contexts, opens, parents, states,
            times, wakes, holders, stamps, seqs) c (id, version)
        WHERE c.version = 1 ORDER BY c.id;
    END IF;

    IF 1 < ANY (versions) THEN
        UPDATE tasks t SET version = c.version, state = c.state, updated_at = c.updated_at,
            wake_at = c.wake_at, node = c.node, stamp = c.stamp, last_seq = c.last_seq
        FROM unnest(ids, versions, states, times, wakes, holders, stamps, seqs)
            c (id, version, state, updated_at, wake_at, node, stamp, last_seq)
        WHERE t.id = c.id AND c.version > 1;

        -- Commits that notify take turns, so only those do that someone is waiting for.
        PERFORM tell(w.node, 'events ' || w.task) FROM watchers w
        WHERE w.task = ANY (ids) AND w.node <> me;
    END IF;

    INSERT INTO segments
    SELECT * FROM unnest(ids, seqs, versions, conversations, artifact_logs, journals);

    INSERT INTO messages
    SELECT * FROM unnest(message_keys, message_tasks, message_times) ORDER BY 1;

    IF kinds <> '{}' THEN
        PERFORM commit_extras(me, kinds, of_tasks, names, numbers, bodies);
    END IF;

    IF EXISTS (SELECT FROM unnest(wakes, holders) c (wake_at, node) WHERE wake_at = 0 AND node IS NULL) THEN
        PERFORM tell_all('due');
    END IF;
    RETURN refused;
END $$;

CREATE FUNCTION keep(entry bytea, new_version bigint, sealed bytea) RETURNS boolean
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock(keyring_lock());
    IF coalesce((SELECT version FROM keyring WHERE name = entry), 0) + 1 <> new_version THEN
        RETURN FALSE;
    END IF;
    INSERT INTO keyring VALUES (entry, new_version, sealed)
    ON CONFLICT (name) DO UPDATE SET version = excluded.version, body = excluded.body;
    WITH woken AS (DELETE FROM waiters WHERE name = entry RETURNING task, signal)
    INSERT INTO signals (task, body) SELECT * FROM woken;
    RETURN TRUE;
END $$;

CREATE FUNCTION put_pin(name text, old_body text, new_body text, entry text) RETURNS boolean
LANGUAGE plpgsql AS $$
BEGIN
    IF old_body IS NULL THEN
        INSERT INTO pins VALUES (name, new_body) ON CONFLICT DO NOTHING;
    ELSE
        UPDATE pins SET body = new_body WHERE party = name AND body = old_body;
    END IF;
    IF NOT FOUND THEN
        RETURN FALSE;
    END IF;
    PERFORM append_to_audit(entry);
    RETURN TRUE;
END $$;
