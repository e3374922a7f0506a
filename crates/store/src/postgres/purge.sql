-- Deletes tasks that have ended, with all that is stored under them.
CREATE FUNCTION purge_tasks(ids uuid[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    -- Every node enforces the retention. They take turns, so that they cannot deadlock.
    PERFORM pg_advisory_xact_lock('segments'::regclass::oid::bigint);

    -- No node has the slot -1, so no commit waits for these counts.
    WITH deleted AS (DELETE FROM tasks WHERE id = ANY (ids) RETURNING owner, agent, state)
    INSERT INTO task_counts AS counts
    SELECT owner, agent, state, -1, -count(*) FROM deleted GROUP BY 1, 2, 3
    ON CONFLICT (owner, agent, state, slot) DO UPDATE SET tasks = counts.tasks + excluded.tasks;

    DELETE FROM segments WHERE task = ANY (ids);
    DELETE FROM messages WHERE task = ANY (ids);
    DELETE FROM signals WHERE task = ANY (ids);
    DELETE FROM items WHERE task = ANY (ids);
    DELETE FROM decisions WHERE root = ANY (ids);
    DELETE FROM webhooks WHERE task = ANY (ids);
    DELETE FROM waiters WHERE task = ANY (ids);
    DELETE FROM watchers WHERE task = ANY (ids);
END $$;

-- Removes the counts that add up to nothing, which would keep their callers' names. It takes only
-- rows that it could lock and whose sum is 0, so it changes no sum and waits for no commit.
CREATE FUNCTION forget_empty_counts() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    empty tid[];
BEGIN
    PERFORM pg_advisory_xact_lock('segments'::regclass::oid::bigint);
    empty := ARRAY(
        SELECT unnest(array_agg(place)) FROM (
            SELECT ctid AS place, * FROM task_counts WHERE (owner, agent, state) IN (
                SELECT owner, agent, state FROM task_counts GROUP BY 1, 2, 3
                HAVING sum(tasks) = 0 AND min(slot) = -1)
            FOR UPDATE SKIP LOCKED) locked
        GROUP BY owner, agent, state HAVING sum(tasks) = 0);
    DELETE FROM task_counts WHERE ctid = ANY (empty);
END $$;
