-- Switches fencing off in a throw-away database, to show that a test notices. Run it once the
-- tables exist. A node whose lease runs out then loses its tasks as usual, but is not told, and
-- whatever it commits is stored.
SET search_path = crosstie;

CREATE OR REPLACE FUNCTION fenced_off(me bigint, ids uuid[], versions bigint[]) RETURNS uuid[]
LANGUAGE sql RETURN '{}'::uuid[];

CREATE OR REPLACE FUNCTION expel(leavers bigint[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    UPDATE tasks SET node = NULL WHERE node = ANY (leavers);
    UPDATE lanes SET node = NULL WHERE node = ANY (leavers);
END $$;

ALTER TABLE segments DROP CONSTRAINT segments_pkey;
CREATE INDEX ON segments (task, last_seq, version);
