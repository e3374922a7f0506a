-- Who is a member, and who holds what.

CREATE FUNCTION tell(node bigint, news text) RETURNS void LANGUAGE sql
RETURN pg_notify('crosstie_' || node, news);

CREATE FUNCTION tell_all(news text) RETURNS void LANGUAGE sql
RETURN pg_notify('crosstie', news);

-- For what nobody is told of, and a crash of the database may undo. Any later commit that does
-- wait for the disk takes it along.
CREATE FUNCTION skip_the_disk() RETURNS text LANGUAGE sql
RETURN set_config('synchronous_commit', 'off', TRUE);

CREATE FUNCTION is_member(node bigint) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN EXISTS (SELECT FROM nodes WHERE id = node);
END $$;

-- These nodes lose all that they held.
CREATE FUNCTION expel(leavers bigint[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM nodes WHERE id = ANY (leavers);
    DELETE FROM watchers WHERE node = ANY (leavers);
    DELETE FROM locks WHERE node = ANY (leavers);
    -- Newer mail stays, so that its senders can take it back and find the task's next holder.
    DELETE FROM mail WHERE sent_at < now() - interval '1 hour';
    PERFORM tell_all('due');
END $$;

-- Says whether the node is still a member.
CREATE FUNCTION renew(me bigint, seconds float8, agent_names text[], may_expel boolean)
RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    term interval := make_interval(secs => seconds);
    expired bigint[];
BEGIN
    PERFORM skip_the_disk();
    UPDATE nodes SET expires_at = clock_timestamp() + term, agents = agent_names WHERE id = me;
    IF NOT FOUND THEN
        RETURN FALSE;
    END IF;
    -- Nobody could renew while the database was down.
    IF may_expel AND pg_postmaster_start_time() + term < now() THEN
        expired := ARRAY(SELECT id FROM nodes WHERE expires_at < now() FOR UPDATE SKIP LOCKED);
        IF expired <> '{}' THEN
            PERFORM expel(expired);
        END IF;
    END IF;
    RETURN TRUE;
END $$;

-- Gives the other node that holds the task, if there is one.
CREATE FUNCTION take(me bigint, wanted uuid) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    holder bigint;
BEGIN
    PERFORM skip_the_disk();
    SELECT node INTO holder FROM tasks WHERE id = wanted FOR NO KEY UPDATE;
    IF NOT FOUND OR holder = me THEN
        RETURN NULL;
    ELSIF NOT is_member(holder) THEN
        UPDATE tasks SET node = me WHERE id = wanted;
        RETURN NULL;
    ELSIF EXISTS (SELECT FROM signals WHERE task = wanted) THEN
        PERFORM tell(holder, 'signal ' || wanted);
    END IF;
    RETURN holder;
END $$;

CREATE FUNCTION release(me bigint, held uuid) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    is_running boolean;
BEGIN
    PERFORM skip_the_disk();
    UPDATE tasks SET node = NULL WHERE id = held AND node = me RETURNING wake_at = 0 INTO is_running;
    IF is_running THEN
        PERFORM tell_all('due');
    END IF;
END $$;

CREATE FUNCTION may_deliver(lane lanes, me bigint, agent_names text[]) RETURNS boolean
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN coalesce(lane.node = me, FALSE) OR (
        (lane.node IS NULL OR NOT is_member(lane.node))
        AND (coalesce(lane.agent = ANY (agent_names), TRUE)
            OR NOT EXISTS (SELECT FROM nodes WHERE id <> me AND lane.agent = ANY (agents))));
END $$;

-- Holds a lane until `delivered`, and gives its oldest letter.
CREATE FUNCTION next_letter(me bigint, agent_names text[], wanted bytea, due_by bigint)
RETURNS TABLE (letter bigint, content bytea, tries integer) LANGUAGE plpgsql AS $$
BEGIN
    PERFORM skip_the_disk();
    UPDATE lanes SET node = me
    WHERE name = wanted AND due_at <= due_by AND may_deliver(lanes, me, agent_names) AND is_member(me)
    RETURNING failures INTO tries;
    IF FOUND THEN
        RETURN QUERY SELECT id, body, tries FROM letters WHERE lane = wanted ORDER BY id LIMIT 1;
    END IF;
END $$;

CREATE FUNCTION delivered(me bigint, held bytea, letter bigint, retry_at bigint) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM skip_the_disk();
    UPDATE lanes SET node = NULL, due_at = coalesce(retry_at, due_at),
        failures = CASE WHEN retry_at IS NULL THEN 0 ELSE failures + 1 END
    WHERE name = held AND node = me;
    IF FOUND AND retry_at IS NULL THEN
        DELETE FROM letters WHERE lane = held AND id = letter;
        DELETE FROM lanes WHERE name = held AND NOT EXISTS (SELECT FROM letters WHERE lane = held);
    END IF;
END $$;

CREATE FUNCTION watch(me bigint, ids uuid[]) RETURNS TABLE (watched uuid, seq bigint)
LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM watchers w
    USING (SELECT task FROM watchers WHERE node = me EXCEPT SELECT unnest(ids)) over_with
    WHERE w.task = over_with.task AND w.node = me;
    INSERT INTO watchers SELECT unnest(ids), me ON CONFLICT DO NOTHING;
    RETURN QUERY SELECT id, last_seq FROM tasks WHERE id = ANY (ids);
END $$;
