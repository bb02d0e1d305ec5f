-- Makes session :sum, whose ids run from :base to :top, out of parts in the same file. The part at hand is session
-- :part, with ids from :low to :high. renumber.h explains the functions. A row that a script yields is a refusal.
--
-- How a new table joins the sum (test_merge.py fails until it has):
-- 1. Add an INSERT to "part" that names all its columns, below those of the tables that it refers to. It selects the
--    part's rows, by :part or from :low to :high, and passes every id through new_id().
-- 2. Say what two rows of one key make. Amounts add up, as in thread_tally; of facts the first stays, as in excerpt.
--    A table with ids of its own gets them from renumber(), as edge does, or thread, whose rows all stay apart.
-- 3. If an option fills it, a part recorded without that option must not pass for one that counted 0. Add the option to
--    the traits in "choose", which refuses such parts, or make the figure NULL in "end", as `doubt` does.
-- 4. Give it a row in test_merge.py, by rich() or UNSCRIPTED, and add its view to TOTALS there.

-- name: prepare
CREATE TEMP TABLE offered (place INTEGER PRIMARY KEY, session_id INTEGER, name TEXT);
CREATE TEMP TABLE event_scale (old_id INTEGER, new_id INTEGER, scale REAL);
-- How many parts have each module, and each function.
CREATE TEMP TABLE module_presence (id INTEGER PRIMARY KEY, parts INTEGER);
CREATE TEMP TABLE function_presence (id INTEGER PRIMARY KEY, parts INTEGER);
CREATE TEMP TABLE hook_presence (id INTEGER, hook INTEGER, parts INTEGER, PRIMARY KEY (id, hook));
CREATE TEMP TABLE detail_presence (id INTEGER PRIMARY KEY, with_blocks INTEGER, timed INTEGER);

-- name: offer
INSERT INTO offered (session_id, name) VALUES (:part, :input || ':' || :input_id);

-- name: choose
CREATE TEMP TABLE chosen AS
SELECT * FROM (SELECT o.place, o.name, s.*,
                      row_number() OVER (PARTITION BY uid ORDER BY ending IS 'complete' DESC, duration_ns DESC, place) AS age
               FROM offered o JOIN session s ON s.id = o.session_id)
WHERE age = 1;

SELECT printf('cannot sum %s, which was cut short before it had stored anything; leave it out', name) FROM chosen c
WHERE ending IS NOT 'complete' AND duration_ns = 0
  AND NOT EXISTS (SELECT 1 FROM function WHERE id BETWEEN c.id * 100000000 AND c.id * 100000000 + 99999999);

WITH trait (place, name, rank, what, value) AS (
    SELECT place, name, 1, 'the command', CASE WHEN is_stat THEN 'stat' ELSE 'record' END FROM chosen
    UNION ALL SELECT place, name, 2, '-a', CASE WHEN system_wide THEN 'on' ELSE 'off' END FROM chosen
    UNION ALL SELECT place, name, 3, '--first-hit', CASE WHEN is_first_hit THEN 'on' ELSE 'off' END FROM chosen
    UNION ALL SELECT place, name, 4, '-g', CASE WHEN has_edges THEN 'on' ELSE 'off' END FROM chosen
    UNION ALL SELECT place, name, 5, 'sampling', sampling FROM chosen
    UNION ALL SELECT place, name, 6, 'the sampled events',
        (SELECT group_concat(name) FROM (SELECT name FROM event WHERE session_id = c.id ORDER BY name)) FROM chosen c
    UNION ALL SELECT place, name, 7, 'the time event', (SELECT name FROM event WHERE id = time_event_id) FROM chosen
    UNION ALL SELECT place, name, 8, '--stacks', stacks FROM chosen
    UNION ALL SELECT place, name, 9, '--off-cpu', off_cpu FROM chosen
    UNION ALL SELECT place, name, 10, '--filter', sample_filter FROM chosen
    UNION ALL SELECT place, name, 11, '--filter-data', data_filter FROM chosen
    UNION ALL SELECT place, name, 20, '--probe',
        (SELECT group_concat(text, '; ') FROM (SELECT text FROM probe WHERE session_id = c.id ORDER BY text)) FROM chosen c
    UNION ALL SELECT place, name, 12, 'the number of runs',
        (SELECT coalesce(max(runs), 1) FROM counter WHERE id BETWEEN c.id * 100000000 AND c.id * 100000000 + 99999999)
        FROM chosen c)
SELECT printf('cannot sum %s and %s, which differ in %s (%s against %s); record them alike', a.name, b.name, a.what,
              coalesce(a.value, 'none'), coalesce(b.value, 'none'))
FROM trait a JOIN trait b USING (rank)
WHERE a.place = (SELECT min(place) FROM chosen) AND a.value IS NOT b.value ORDER BY b.place, rank;

SELECT 'the sum would have more probe hits than a session can hold; sum fewer sessions'
WHERE (SELECT sum(hits) FROM chosen c JOIN probe_site x ON x.id BETWEEN c.id * 100000000 AND c.id * 100000000 + 99999999)
      >= 100000000;

-- name: chosen
SELECT place FROM chosen ORDER BY place;

-- name: begin
INSERT INTO session (id, label, command, host, started_at, attached, counting, sampling, selection, sample_filter,
                     data_filter, filtered_in_kernel, stacks, off_cpu, system_wide, is_stat, has_edges, is_first_hit,
                     duration_ns, lost_samples, ns_per_unit, exit_code, ending, parts)
SELECT :sum, :label,
       (SELECT command FROM chosen ORDER BY place) || CASE WHEN count(DISTINCT command) > 1 THEN ' (and others)' ELSE '' END,
       CASE WHEN count(DISTINCT host) > 1 THEN count(DISTINCT host) || ' hosts' ELSE min(host) END,
       min(started_at), min(attached), coalesce(max(nullif(counting, 'none')), 'none'), sampling,
       group_concat(DISTINCT selection), sample_filter, data_filter, min(filtered_in_kernel), stacks, off_cpu,
       system_wide, is_stat, has_edges, is_first_hit, max(duration_ns), sum(lost_samples), min(ns_per_unit),
       CASE WHEN count(exit_code) = count(*) THEN max(exit_code) END, max(coalesce(ending, 'interrupted')), count(*)
FROM chosen;

INSERT INTO event (id, session_id, name, is_clock, frequency, period, is_data_filtered)
SELECT renumber('event', NULL, name), :sum, name, is_clock, frequency, period, is_data_filtered
FROM (SELECT e.name, is_clock, max(is_data_filtered) AS is_data_filtered, min(e.id % 100000000) AS place,
             CASE WHEN count(frequency) = count(*) AND min(frequency) = max(frequency) THEN frequency END AS frequency,
             CASE WHEN count(period) = count(*) AND min(period) = max(period) THEN period END AS period
      FROM chosen c JOIN event e ON e.session_id = c.id GROUP BY e.name ORDER BY place LIMIT -1);

UPDATE session SET time_event_id = (SELECT renumber('event', NULL, e.name) FROM chosen c JOIN event e ON e.id = c.time_event_id)
WHERE id = :sum;

-- A cycle does not take the same time in all parts, and a session has one scale. To keep both the cycles and the times
-- right, the time event's samples are stored once more, in nanoseconds.
INSERT INTO event (id, session_id, name, is_clock, frequency, is_data_filtered)
SELECT renumber('event', NULL, NULL), :sum, 'cpu-time', 1, frequency, is_data_filtered FROM event
WHERE id = (SELECT time_event_id FROM session WHERE id = :sum) AND (SELECT count(DISTINCT ns_per_unit) FROM chosen) > 1;

UPDATE session SET time_event_id = last_insert_rowid(), ns_per_unit = 1 WHERE id = :sum AND changes() > 0;

-- name: part
INSERT INTO part (id, session_id, source, label, command, pid, host, duration_ns, exit_code)
SELECT :base + :number, :sum, name, label, command, pid, host, duration_ns, exit_code FROM chosen WHERE id = :part;

INSERT OR IGNORE INTO phrase (id, text)
SELECT renumber('phrase', id, text), text FROM phrase WHERE id BETWEEN :low AND :high;

INSERT OR IGNORE INTO module (id, session_id, name, path, build_id)
SELECT renumber('module', id, build_id, CASE WHEN build_id IS NULL THEN coalesce(path, name) END), :sum, name, path, build_id
FROM module WHERE id BETWEEN :low AND :high;

INSERT INTO module_presence
SELECT DISTINCT new_id('module', id), 1 FROM module WHERE id BETWEEN :low AND :high
ON CONFLICT (id) DO UPDATE SET parts = parts + 1;

INSERT INTO thread (id, session_id, pid, tid, name, command, part_id)
SELECT renumber('thread', id, id), :sum, pid, tid, name, command, :base + :number FROM thread WHERE session_id = :part ORDER BY id;

-- Without a build id, one path may have held two programs, so the names must agree too. With one, a machine may have
-- debug information that another lacks. Each boot puts the kernel elsewhere, so there only the name counts.
INSERT INTO function (id, module_id, name, symbol, address, file_id, line, also_inlined, filtered_out, why_uncounted_id)
SELECT renumber('function', f.id, new_id('module', module_id), CASE WHEN m.name IS NOT '[kernel]' THEN address END,
                CASE WHEN address IS NULL OR m.build_id IS NULL THEN f.name END),
       new_id('module', module_id), f.name, symbol, address, new_id('phrase', file_id), line, also_inlined, filtered_out,
       new_id('phrase', why_uncounted_id)
FROM function f LEFT JOIN module m ON m.id = f.module_id WHERE f.id BETWEEN :low AND :high
ON CONFLICT (id) DO UPDATE
SET name = CASE WHEN symbol IS NULL AND excluded.symbol IS NOT NULL THEN excluded.name ELSE name END,
    symbol = coalesce(symbol, excluded.symbol), file_id = coalesce(file_id, excluded.file_id),
    line = coalesce(line, excluded.line), also_inlined = also_inlined OR excluded.also_inlined,
    filtered_out = filtered_out OR excluded.filtered_out,
    why_uncounted_id = coalesce(why_uncounted_id, excluded.why_uncounted_id);

INSERT INTO function_presence
SELECT DISTINCT new_id('function', id), 1 FROM function WHERE id BETWEEN :low AND :high
ON CONFLICT (id) DO UPDATE SET parts = parts + 1;

INSERT INTO function_tally (function_id, calls, method_id, first_hit_ns)
SELECT new_id('function', function_id), calls, new_id('phrase', method_id), first_hit_ns
FROM function_tally WHERE function_id BETWEEN :low AND :high
ON CONFLICT (function_id) DO UPDATE
SET calls = calls + excluded.calls, method_id = coalesce(method_id, excluded.method_id),
    first_hit_ns = coalesce(min(first_hit_ns, excluded.first_hit_ns), first_hit_ns, excluded.first_hit_ns);

INSERT OR IGNORE INTO excerpt (function_id, packed)
SELECT new_id('function', function_id), packed FROM excerpt WHERE function_id BETWEEN :low AND :high;

INSERT INTO hook_presence
SELECT DISTINCT new_id('function', function_id), new_id('phrase', hook_id), 1 FROM hooked WHERE function_id BETWEEN :low AND :high
ON CONFLICT (id, hook) DO UPDATE SET parts = parts + 1;

INSERT INTO hooked (function_id, hook_id, why_incomplete_id)
SELECT new_id('function', function_id), new_id('phrase', hook_id), new_id('phrase', why_incomplete_id)
FROM hooked WHERE function_id BETWEEN :low AND :high
ON CONFLICT (function_id, hook_id) DO UPDATE SET why_incomplete_id = coalesce(why_incomplete_id, excluded.why_incomplete_id);

INSERT INTO hook_tally (function_id, hook_id, name, value)
SELECT new_id('function', function_id), new_id('phrase', hook_id), name, value
FROM hook_tally WHERE function_id BETWEEN :low AND :high
ON CONFLICT (function_id, hook_id, name) DO UPDATE SET value = value + excluded.value;

INSERT INTO detail_presence
SELECT new_id('function', function_id), has_blocks, is_timed FROM detail WHERE function_id BETWEEN :low AND :high
ON CONFLICT (id) DO UPDATE SET with_blocks = with_blocks + excluded.with_blocks, timed = timed + excluded.timed;

INSERT INTO detail (function_id, has_blocks, is_timed, why_no_blocks_id, why_untimed_id, tail_calls, lost_calls)
SELECT new_id('function', function_id), has_blocks, is_timed, new_id('phrase', why_no_blocks_id),
       new_id('phrase', why_untimed_id), tail_calls, lost_calls
FROM detail WHERE function_id BETWEEN :low AND :high
ON CONFLICT (function_id) DO UPDATE
SET has_blocks = has_blocks OR excluded.has_blocks, is_timed = is_timed OR excluded.is_timed,
    why_no_blocks_id = coalesce(why_no_blocks_id, excluded.why_no_blocks_id),
    why_untimed_id = coalesce(why_untimed_id, excluded.why_untimed_id),
    tail_calls = tail_calls + excluded.tail_calls, lost_calls = lost_calls + excluded.lost_calls;

-- A part in which the function has not run may have one block where another has two.
INSERT INTO block_tally (function_id, address, size, instructions, file_id, line, count)
SELECT new_id('function', function_id), address, size, instructions, new_id('phrase', file_id), line, count
FROM block_tally WHERE function_id BETWEEN :low AND :high
ON CONFLICT (function_id, address) DO UPDATE
SET count = count + excluded.count, size = min(size, excluded.size), instructions = min(instructions, excluded.instructions);

INSERT INTO way_tally (function_id, address, way, target, file_id, line, count)
SELECT new_id('function', function_id), address, way, target, new_id('phrase', file_id), line, count
FROM way_tally WHERE function_id BETWEEN :low AND :high
ON CONFLICT (function_id, address, way, target) DO UPDATE SET count = count + excluded.count;

INSERT INTO loop_tally (function_id, address, file_id, line, entries, trips)
SELECT new_id('function', function_id), address, new_id('phrase', file_id), line, entries, trips
FROM loop_tally WHERE function_id BETWEEN :low AND :high
ON CONFLICT (function_id, address) DO UPDATE SET entries = entries + excluded.entries, trips = trips + excluded.trips;

INSERT INTO line_tally (function_id, file_id, line, count)
SELECT new_id('function', function_id), new_id('phrase', file_id), line, count FROM line_tally WHERE function_id BETWEEN :low AND :high
ON CONFLICT (function_id, file_id, line) DO UPDATE SET count = count + excluded.count;

INSERT INTO duration_tally (function_id, low_ns, high_ns, calls, total_ns, max_ns)
SELECT new_id('function', function_id), low_ns, high_ns, calls, total_ns, max_ns
FROM duration_tally WHERE function_id BETWEEN :low AND :high
ON CONFLICT (function_id, low_ns) DO UPDATE
SET calls = calls + excluded.calls, total_ns = total_ns + excluded.total_ns, max_ns = max(max_ns, excluded.max_ns);

INSERT INTO thread_tally (thread_id, function_id, calls)
SELECT new_id('thread', thread_id), new_id('function', function_id), calls
FROM thread_tally WHERE thread_id BETWEEN :low AND :high
ON CONFLICT (thread_id, function_id) DO UPDATE SET calls = calls + excluded.calls;

INSERT INTO part_tally (function_id, part_id, calls, self_ns, total_ns)
SELECT new_id('function', function_id), :base + :number, calls, self_ns, total_ns
FROM (SELECT function_id, calls, 0 AS self_ns, 0 AS total_ns FROM function_tally
      WHERE function_id BETWEEN :low AND :high AND calls <> 0
      UNION ALL
      SELECT function_id, 0, CAST(self * ns_per_unit + 0.5 AS INTEGER), CAST(total * ns_per_unit + 0.5 AS INTEGER)
      FROM session s JOIN event_tally ON event_id = time_event_id WHERE s.id = :part AND function_id BETWEEN :low AND :high)
WHERE true
ON CONFLICT (function_id, part_id) DO UPDATE
SET calls = calls + excluded.calls, self_ns = self_ns + excluded.self_ns, total_ns = total_ns + excluded.total_ns;

DELETE FROM event_scale;
INSERT INTO event_scale
SELECT id, renumber('event', id, name), NULL FROM event WHERE session_id = :part;
INSERT INTO event_scale
SELECT p.time_event_id, s.time_event_id, p.ns_per_unit FROM session p, session s
WHERE p.id = :part AND s.id = :sum AND s.time_event_id <> new_id('event', p.time_event_id);

UPDATE event
SET (samples, truncated_samples, total) = (
    SELECT event.samples + sum(e.samples), event.truncated_samples + sum(e.truncated_samples),
           event.total + sum(scaled(e.total, scale))
    FROM event_scale JOIN event e ON e.id = old_id WHERE new_id = event.id)
WHERE id IN (SELECT new_id FROM event_scale);

INSERT INTO event_tally (function_id, event_id, samples, self, overhead_samples, overhead, total_samples, total)
SELECT new_id('function', function_id), new_id, samples, scaled(self, scale), overhead_samples, scaled(overhead, scale),
       total_samples, scaled(total, scale)
FROM event_tally CROSS JOIN event_scale ON old_id = event_id WHERE function_id BETWEEN :low AND :high
ON CONFLICT (function_id, event_id) DO UPDATE
SET samples = samples + excluded.samples, self = self + excluded.self,
    overhead_samples = overhead_samples + excluded.overhead_samples, overhead = overhead + excluded.overhead,
    total_samples = total_samples + excluded.total_samples, total = total + excluded.total;

INSERT OR IGNORE INTO location (id, function_id, address, file_id, line, is_overhead)
SELECT renumber('location', id, new_id('function', function_id), address, new_id('phrase', file_id), line, is_overhead),
       new_id('function', function_id), address, new_id('phrase', file_id), line, is_overhead
FROM location WHERE id BETWEEN :low AND :high;

INSERT OR IGNORE INTO frame (session_id, code, function_id, address, inlined_id, file_id, line)
SELECT :sum, renumber('frame', code, new_id('function', function_id), address, new_id('phrase', inlined_id),
                      new_id('phrase', file_id), line),
       new_id('function', function_id), address, new_id('phrase', inlined_id), new_id('phrase', file_id), line
FROM frame WHERE session_id = :part;

INSERT OR IGNORE INTO chain (id, codes)
SELECT renumber('chain', id, new_codes(codes)), new_codes(codes) FROM chain WHERE id BETWEEN :low AND :high;

INSERT OR IGNORE INTO stack (id, leaf_codes, chain_id, is_truncated)
SELECT renumber('stack', id, new_codes(leaf_codes), new_id('chain', chain_id), is_truncated),
       new_codes(leaf_codes), new_id('chain', chain_id), is_truncated
FROM stack WHERE id BETWEEN :low AND :high;

INSERT OR IGNORE INTO depth (session_id, depth) SELECT :sum, depth FROM depth WHERE session_id = :part;

INSERT INTO sample (session_id, number, time_ns, thread_id, cpu, event_id, period, location_id, stack_id, data_address)
SELECT :sum, (SELECT coalesce(max(number), 0) FROM sample WHERE session_id = :sum) + row_number() OVER (),
       time_ns, new_id('thread', thread_id), cpu, new_id, scaled(period, scale), new_id('location', location_id),
       new_id('stack', stack_id), data_address
FROM sample CROSS JOIN event_scale ON old_id = event_id WHERE session_id = :part;

INSERT INTO wait_tally (thread_id, stack_id, function_id, reason_id, waits, total_ns, max_ns)
SELECT new_id('thread', thread_id), new_id('stack', stack_id), new_id('function', function_id),
       new_id('phrase', reason_id), waits, total_ns, max_ns
FROM wait_tally WHERE thread_id BETWEEN :low AND :high
ON CONFLICT (thread_id, stack_id, function_id, reason_id) DO UPDATE
SET waits = waits + excluded.waits, total_ns = total_ns + excluded.total_ns, max_ns = max(max_ns, excluded.max_ns);

INSERT INTO probe (id, session_id, text, dropped)
SELECT renumber('probe', id, text), :sum, text, dropped FROM probe WHERE id BETWEEN :low AND :high
ON CONFLICT (id) DO UPDATE SET dropped = dropped + excluded.dropped;

INSERT INTO probe_site (id, probe_id, function_id, why_incomplete_id, hits)
SELECT renumber('probe_site', id, new_id('probe', probe_id), new_id('function', function_id)), new_id('probe', probe_id),
       new_id('function', function_id), new_id('phrase', why_incomplete_id), hits
FROM probe_site WHERE id BETWEEN :low AND :high
ON CONFLICT (id) DO UPDATE
SET hits = hits + excluded.hits, why_incomplete_id = coalesce(why_incomplete_id, excluded.why_incomplete_id);

INSERT INTO hit (id, thread_id, site_id, time_ns, arg0, arg1, arg2, arg3, arg4, arg5, retval)
SELECT (SELECT coalesce(max(id), :base) FROM hit WHERE id BETWEEN :base AND :top) + id - :low, new_id('thread', thread_id),
       new_id('probe_site', site_id), time_ns, arg0, arg1, arg2, arg3, arg4, arg5, retval
FROM hit WHERE id BETWEEN :low AND :high;

INSERT INTO edge (id, session_id, caller_id, site, callee_id, is_tail, is_from_afar, calls)
SELECT renumber('edge', NULL, new_id('function', caller_id), site, new_id('function', callee_id), is_tail, is_from_afar),
       :sum, new_id('function', caller_id), site, new_id('function', callee_id), is_tail, is_from_afar, calls
FROM edge WHERE id BETWEEN :low AND :high
ON CONFLICT (id) DO UPDATE SET calls = calls + excluded.calls;

-- name: end
INSERT INTO sample_pack (id, samples)
SELECT :base + 1 + number / 65536, pack(event_id, thread_id, location_id, stack_id, period)
FROM sample WHERE session_id = :sum GROUP BY number / 65536;

-- A part that never loaded a module has not called its functions. But nothing is known of one that did not count, that
-- had the module and did not find the function in it, or that could not read a file which may have been the module.
CREATE TEMP TABLE unread AS
SELECT name FROM module WHERE id BETWEEN :base AND :top AND build_id IS NULL
  AND id NOT IN (SELECT module_id FROM function WHERE id BETWEEN :base AND :top AND address IS NOT NULL AND module_id > 0);
CREATE TEMP TABLE doubt AS
SELECT f.id, CASE WHEN 'none' IN (SELECT counting FROM chosen) THEN 'counting was off in a part of the sum'
                  WHEN p.parts < m.parts OR module.name IN unread
                  THEN 'not known as a function in every part of the sum' END AS why
FROM function_presence p JOIN function f USING (id)
LEFT JOIN module_presence m ON m.id = f.module_id LEFT JOIN module ON module.id = f.module_id
WHERE f.why_uncounted_id IS NULL AND why IS NOT NULL;
CREATE INDEX temp.doubt_by_id ON doubt (id);
INSERT OR IGNORE INTO phrase (id, text) SELECT renumber('phrase', NULL, why), why FROM doubt;
UPDATE function SET why_uncounted_id = (SELECT renumber('phrase', NULL, why) FROM doubt WHERE doubt.id = function.id)
WHERE id IN (SELECT id FROM doubt);

CREATE TEMP TABLE hook_doubt AS
SELECT id, hook, 'this --hook did not name it in every part of the sum' AS why
FROM hook_presence h JOIN function_presence f USING (id) WHERE h.parts < f.parts;
INSERT OR IGNORE INTO phrase (id, text) SELECT renumber('phrase', NULL, why), why FROM hook_doubt;
UPDATE hooked SET why_incomplete_id = (SELECT renumber('phrase', NULL, why) FROM hook_doubt LIMIT 1)
WHERE why_incomplete_id IS NULL AND (function_id, hook_id) IN (SELECT id, hook FROM hook_doubt);

CREATE TEMP TABLE detail_doubt AS
SELECT id, CASE WHEN with_blocks BETWEEN 1 AND parts - 1 THEN '--blocks did not name it in every part of the sum' END AS blocks,
       CASE WHEN timed BETWEEN 1 AND parts - 1 THEN '--time did not name it in every part of the sum' END AS time
FROM detail_presence JOIN function_presence USING (id) WHERE coalesce(blocks, time) IS NOT NULL;
CREATE INDEX temp.detail_doubt_by_id ON detail_doubt (id);
INSERT OR IGNORE INTO phrase (id, text)
SELECT renumber('phrase', NULL, why), why FROM (SELECT blocks AS why FROM detail_doubt UNION SELECT time FROM detail_doubt)
WHERE why IS NOT NULL;
UPDATE detail
SET why_no_blocks_id = coalesce(why_no_blocks_id, (SELECT renumber('phrase', NULL, blocks) FROM detail_doubt
                                                   WHERE id = function_id AND blocks IS NOT NULL)),
    why_untimed_id = coalesce(why_untimed_id, (SELECT renumber('phrase', NULL, time) FROM detail_doubt
                                               WHERE id = function_id AND time IS NOT NULL))
WHERE function_id IN (SELECT id FROM detail_doubt);

-- The parts are taken to have run side by side, so elapsed time is not added.
INSERT INTO counter (id, session_id, name, unit, value, raw_value, enabled_ns, running_ns, runs)
SELECT :base + row_number() OVER (ORDER BY min(n.id % 100000000), n.name), :sum, n.name, unit,
       CASE WHEN count(value) = (SELECT count(*) FROM chosen)
            THEN CASE n.name WHEN 'duration_time' THEN max(value) ELSE sum(value) END END,
       CASE WHEN count(value) = (SELECT count(*) FROM chosen)
            THEN CASE n.name WHEN 'duration_time' THEN max(raw_value) ELSE sum(raw_value) END END,
       sum(enabled_ns), sum(running_ns), max(runs)
FROM chosen c JOIN counter n ON n.id BETWEEN c.id * 100000000 AND c.id * 100000000 + 99999999 GROUP BY n.name, unit;

WITH remark (rank, is_warning, text) AS (
    SELECT 1, 0, printf('%d of the parts had not ended, or were cut short, such as %s', count(*), min(name)) FROM chosen
    WHERE ending IS NOT 'complete' GROUP BY ending IS NOT 'complete'
    UNION ALL
    SELECT 2, 1, printf('%s was sampled at different rates: the amounts are right, but their errors and bounds may be too low', name)
    FROM (SELECT DISTINCT e.name, frequency, period FROM chosen c JOIN event e ON e.session_id = c.id)
    GROUP BY name HAVING count(*) > 1
    UNION ALL
    SELECT 3, 0, printf('there are %d different modules called %s, whose functions are kept apart', count(*), name)
    FROM module WHERE id BETWEEN :base AND :top GROUP BY name HAVING count(*) > 1
    UNION ALL
    SELECT 4, 0, printf('%s was not counted in every part, so its total is not known', name)
    FROM counter WHERE id BETWEEN :base AND :top AND value IS NULL
    UNION ALL
    SELECT 5, 1, printf('%d parts each cover the whole of %s, so what ran while they overlapped counts several times', count(*), host)
    FROM chosen WHERE system_wide GROUP BY host HAVING count(*) > 1
    UNION ALL
    -- Starts are in whole seconds, and by the clocks of different machines.
    SELECT 6, 0, 'the parts did not all run at once; timelines and rates per second show them as if they had'
    WHERE (SELECT max(strftime('%s', started_at)) - min(strftime('%s', started_at) + duration_ns / 1e9) FROM chosen) > 2
    UNION ALL
    SELECT 7, max(is_warning),
           CASE WHEN count(*) = (SELECT count(*) FROM chosen) THEN text
                WHEN count(*) = 1 THEN printf('in %s: %s', c.name, text)
                ELSE printf('in %d parts: %s', count(*), text) END
    FROM chosen c JOIN note n ON n.id BETWEEN c.id * 100000000 AND c.id * 100000000 + 99999999 GROUP BY text)
INSERT INTO note (id, session_id, text, is_warning)
SELECT :base + row_number() OVER (ORDER BY rank, text), :sum, text, is_warning FROM remark;
