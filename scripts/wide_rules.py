"""The rules of `bench-wide`: one for each operator, kind of window and family of aggregates.

Each reads `r`, which has a `sensor` out of 100 and a `value` from 0 to 99.99, once a millisecond.
"""

TABLE = "sensor,most\n" + "".join(f"sensor-{n},{90 + n % 10}\n" for n in range(100))


def aggregate(calls: str, keep: str = "100 ROWS") -> str:
    return f"SELECT sensor, {calls} FROM r KEEP {keep} GROUP BY sensor;"


def pattern(steps: str, conditions: str, policy: str = "") -> str:
    sources = ", ".join(f"r {name}" for name in "ABC" if name in steps)
    return f"SELECT sensor FROM {sources} MATCHING [1 SECOND: {steps}] {policy} WHERE {conditions} GROUP BY sensor;"


RULES = {
    "filter": "SELECT sensor, value FROM r WHERE value > 99;",
    "arithmetic": "SELECT sensor, round(value * 1.8 + 32, 1) AS f FROM r;",
    "`CASE`": "SELECT CASE WHEN value > 90 THEN 'hot' WHEN value < 10 THEN 'cold' ELSE sensor END AS kind FROM r;",
    "text and calendar": "SELECT sensor FROM r WHERE upper(sensor) LIKE '%-1%' AND minute(_time) < 30 AND value > 50;",
    "regular expression": "SELECT regexp_extract(sensor, '([0-9]+)$', 1) AS n FROM r;",
    "`format`": "SELECT format('%s is at %.1f', sensor, value) AS said FROM r;",
    "`UNNEST`": "SELECT x FROM r, UNNEST([value, value / 2]) AS x WHERE x > 99;",
    "`prev`": "SELECT sensor, value - prev(value) AS jump FROM r GROUP BY sensor HAVING jump > 90;",
    "`DISTINCT`": "SELECT DISTINCT sensor, floor(value / 10) AS band FROM r KEEP 1 SECOND;",
    "`count`": aggregate("count(*)"),
    "`count(DISTINCT)`": aggregate("count(DISTINCT floor(value))"),
    "`sum`, `avg`": aggregate("sum(value), avg(value)"),
    "`min`, `max`": aggregate("min(value), max(value)"),
    "`first`, `last`": aggregate("first(value), last(value)"),
    "`collect` of 10": aggregate("collect(value)", "10 ROWS"),
    "`median`": aggregate("median(value)"),
    "`stddev`": aggregate("stddev(value)"),
    "`corr`, `regr_slope`": aggregate("corr(value, _time), regr_slope(value, _time)"),
    "`probability`, `expected`": aggregate("probability(value > 90), expected(value)"),
    "`zscore`": aggregate("zscore(value)"),
    "`increase`": aggregate("increase(value)"),
    "`time_avg`": aggregate("time_avg(value)"),
    "`ewma`": aggregate("ewma(value, 1 SECOND)", "ALL"),
    "`anomaly`": aggregate("anomaly(value)", "ALL"),
    "`forecast`": aggregate("forecast(value, 1 SECOND)", "ALL"),
    "`shape_distance` of 5": aggregate("shape_distance(value, [0, 20, 40, 20, 0])", "ALL"),
    "`FILTER`": aggregate("avg(value) FILTER (WHERE value > 50)"),
    "sliding by time": aggregate("avg(value)", "10 SECONDS"),
    "latest by key": "SELECT avg(value) FROM r KEEP LAST PER sensor KEEP 1 SECOND;",
    "batches of rows": aggregate("avg(value)", "EVERY 100 ROWS"),
    "batches of time": aggregate("avg(value)", "EVERY 1 SECOND"),
    "hops": aggregate("avg(value)", "10 SECONDS EVERY 1 SECOND"),
    "sessions": aggregate("count(*)", "SESSION 200 MILLISECONDS"),
    "top three": "SELECT sensor, max(value) AS most FROM r KEEP EVERY 1 SECOND GROUP BY sensor ORDER BY most LIMIT 3;",
    "ticks": "SELECT r.value FROM TICK(1 SECOND), r KEEP LAST;",
    "alert": "SELECT sensor FROM r GROUP BY sensor ALERT WHEN value > 99;",
    "alert with a hold": "SELECT sensor FROM r GROUP BY sensor ALERT WHEN value > 50 FOR 500 MILLISECONDS;",
    "silence alarm": "SELECT sensor FROM r KEEP 500 MILLISECONDS GROUP BY sensor ALERT WHEN count(*) = 0;",
    "`OUTPUT ON CHANGE`": "SELECT sensor, value > 95 AS hot FROM r GROUP BY sensor OUTPUT ON CHANGE;",
    "cool-down": "SELECT sensor, value FROM r GROUP BY sensor OUTPUT FIRST EVERY 1 SECOND;",
    "debounce": "SELECT sensor, value FROM r GROUP BY sensor OUTPUT LAST AFTER 300 MILLISECONDS;",
    "table join": "CREATE TABLE t; SELECT r.sensor FROM r JOIN t ON t.sensor = r.sensor WHERE r.value > t.most;",
    "as-of join": """INSERT INTO low SELECT sensor, value FROM r WHERE value < 20;
        INSERT INTO high SELECT sensor, value FROM r WHERE value > 80;
        SELECT h.sensor FROM high h JOIN low l KEEP LAST PER sensor ON l.sensor = h.sensor WHERE h.value - l.value > 95;""",
    "window join": """SELECT a.sensor FROM r a KEEP 200 MILLISECONDS JOIN r b KEEP 200 MILLISECONDS
        ON a.sensor = b.sensor WHERE a.value - b.value > 95;""",
    "subquery": "SELECT sensor FROM r WHERE sensor IN (SELECT sensor FROM r KEEP 1 SECOND WHERE value > 99);",
    "state machine": """CREATE WINDOW m SCHEMA (sensor STRING, n INTEGER) KEEP LAST PER sensor;
        INSERT INTO m SELECT r.sensor, IF(r.value > 50, coalesce(m.n, 0) + 1, 0) FROM r LEFT JOIN m ON m.sensor = r.sensor;
        SELECT sensor FROM m WHERE n = 5;""",
    "sequence": pattern("A, B", "A.value > 95 AND B.value < 5"),
    "sequence, compared": pattern("A, B, C", "A.value < 10 AND B.value > A.value AND C.value > B.value + 90"),
    "conjunction": pattern("A & B", "A.value > 95 AND B.value < 5"),
    "repetition": pattern("A{3,}", "A.value > 80"),
    "absence": pattern("A, !B", "A.value > 95 AND B.value < 5"),
    "`MATCH_RECOGNIZE`": """SELECT sensor, n FROM r MATCH_RECOGNIZE (PARTITION BY sensor MEASURES count(*) AS n
        PATTERN (A DOWN+ UP+) DEFINE DOWN AS value < PREV(value), UP AS value > PREV(value));""",
}
