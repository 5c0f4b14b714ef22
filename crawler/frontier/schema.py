"""The tables of a stored crawl, in format 3."""

from crawler.errors import ConfigError
from crawler.frontier.database import Database
from crawler.models import Kind, State

FORMAT_VERSION = 3

# A partial index is used only where a query repeats its condition, so these are named.
QUEUED = f"state <= {State.WAITING:d}"
PUT_OFF = f"state IN ({State.FAILED:d}, {State.DEFERRED:d})"
PENDING_OR_HELD = f"state >= {State.PENDING:d}"
REVISITS = f"{QUEUED} AND state <= {State.RETRY:d}"
HAS_LINE = f"state NOT IN ({State.WAITING:d}, {State.DEFERRED:d}, {State.SKIPPED:d})"
DUE = "due IS NOT NULL"
LINKS_DUE = "links_due = 1"
IS_OK = "is_ok = 1"
REQUESTED = f"roles >= {1 << Kind.REQUEST}"
TRAPPED = "cause = 'trap'"
ACTIVE = "queued > 0 AND set_aside IS NULL"

TABLES = {
    # One `transitions.Row` each. `payload` is a `Payload` as JSON; null is a plain GET.
    "requests": """
        id {id}, key {key} NOT NULL UNIQUE, url TEXT NOT NULL, host TEXT NOT NULL,
        state INTEGER NOT NULL, kind INTEGER NOT NULL, roles INTEGER NOT NULL,
        depth INTEGER NOT NULL, hops INTEGER NOT NULL, referrer BIGINT, veto TEXT, cause TEXT,
        detail TEXT, redirect TEXT, unread INTEGER, links_due INTEGER NOT NULL,
        is_ok INTEGER NOT NULL, goes_last INTEGER NOT NULL, is_replay INTEGER NOT NULL,
        version INTEGER NOT NULL, checked_in BIGINT NOT NULL DEFAULT 0,
        awaits_link INTEGER NOT NULL DEFAULT 0, turn_at FLOAT, dated FLOAT, news_at FLOAT,
        due INTEGER, payload {bytes}""",
    # Each URL's present version. `record` is the line, as JSON.
    # `items` is what its handler yielded, as JSON Lines. `noted_in` is the run of its `change`.
    "pages": """
        id {id}, request BIGINT NOT NULL UNIQUE, run BIGINT NOT NULL, noted_in BIGINT NOT NULL,
        warc TEXT, warc_offset BIGINT, etag TEXT, modified TEXT, link_info {bytes} NOT NULL,
        record {bytes} NOT NULL, anchors {bytes}, items {bytes}, rendering {bytes}""",
    # Its earlier ones, each a `StoredPage` as JSON.
    "versions": """
        request BIGINT NOT NULL, run BIGINT NOT NULL, replaced_in BIGINT NOT NULL, digest TEXT,
        page {bytes} NOT NULL""",
    # The `Result`, as MessagePack, of each request that is pending or held.
    "pending": "request BIGINT PRIMARY KEY, run BIGINT NOT NULL, result {bytes} NOT NULL",
    # The replies to pages' own requests: in the archive, or here while the archive is off.
    "subrequests": """
        key {key} NOT NULL, saved_at FLOAT NOT NULL, warc TEXT, warc_offset BIGINT,
        records {bytes}""",
    # Lists of `Timing`, as MessagePack.
    "timings": "id {id}, run BIGINT NOT NULL, packed {bytes} NOT NULL",
    # These two pass links and requests between the workers of a shared crawl.
    "inbox": "id {id}, host TEXT NOT NULL, hash BIGINT NOT NULL, links {bytes} NOT NULL",
    "forwarded": """
        key {key} PRIMARY KEY, asker BIGINT NOT NULL, host TEXT NOT NULL,
        request {bytes} NOT NULL, reply {bytes}""",
    # An IP address that a worker has leased has a row here too.
    "hosts": """
        id {id}, name TEXT NOT NULL UNIQUE, queued BIGINT NOT NULL, pages BIGINT NOT NULL,
        delay FLOAT NOT NULL DEFAULT 0, per_host BIGINT NOT NULL DEFAULT 1,
        crawl_delay FLOAT NOT NULL DEFAULT 0, slowdown FLOAT NOT NULL DEFAULT 0,
        last_start FLOAT NOT NULL DEFAULT 0, paused_until FLOAT NOT NULL DEFAULT 0,
        answered INTEGER NOT NULL DEFAULT 0, failed_urls INTEGER NOT NULL DEFAULT 0,
        set_aside TEXT, detail TEXT, owner BIGINT, wanted_by BIGINT,
        barren BIGINT NOT NULL DEFAULT 0""",
    # The hashes of the text blocks and images seen so far, each made with its host's name.
    "content": "hash {id}",
    "patterns": """
        name TEXT PRIMARY KEY, fruitful BIGINT NOT NULL, barren BIGINT NOT NULL,
        streak BIGINT NOT NULL""",
    "workers": """
        id {id}, expires FLOAT NOT NULL, hosts BIGINT NOT NULL DEFAULT 0,
        demand BIGINT NOT NULL DEFAULT 0, slots BIGINT NOT NULL DEFAULT 0,
        quota BIGINT NOT NULL DEFAULT 0""",
    "scope_seeds": "id {id}, source TEXT NOT NULL, url TEXT NOT NULL, moved_from TEXT",
    "robots": "origin TEXT PRIMARY KEY, fetched_at FLOAT NOT NULL, text TEXT NOT NULL",
    # A row each time that an origin's Content-Signal has changed. See `history/signals.py`.
    "signals": """
        id {id}, origin TEXT NOT NULL, run BIGINT NOT NULL, last_page BIGINT NOT NULL,
        signals {bytes} NOT NULL""",
    # Each worker adds to rows of its own, and a count is their sum.
    "counts": """
        name TEXT NOT NULL, worker BIGINT NOT NULL, value BIGINT NOT NULL,
        PRIMARY KEY (name, worker)""",
    "notes": "name TEXT PRIMARY KEY, value {bytes} NOT NULL",
}
_INDEXES = {  # each name starts with that of its table
    "requests_queued": f"(host, state, goes_last, depth{{then_id}}) WHERE {QUEUED}",
    "requests_put_off": f"(id) WHERE {PUT_OFF}",
    "requests_pending": f"(host{{then_id}}) WHERE {PENDING_OR_HELD}",
    "requests_due": f"(host, turn_at{{then_id}}) WHERE {DUE}",
    "requests_links_due": f"(id) WHERE {LINKS_DUE}",
    "requests_ok": f"(host{{then_id}}) WHERE {IS_OK}",
    "requests_trapped": f"(detail{{then_id}}) WHERE {TRAPPED}",
    "versions_of_request": "(request, replaced_in)",
    "versions_by_run": "(replaced_in)",
    "signals_of_origin": "(origin)",
    "subrequests_by_key": "(key)",
    "timings_by_run": "(run)",
    "hosts_active": f"(owner, last_start, id) WHERE {ACTIVE}",
    "hosts_set_aside": "(id) WHERE set_aside IS NOT NULL",
    "hosts_wanted": "(owner) WHERE wanted_by IS NOT NULL",
}


def create(db: Database) -> None:
    for table in TABLES:
        create_table(db, table)


def create_table(db: Database, name: str, *, temporary: bool = False) -> None:
    kind = "TEMPORARY TABLE" if temporary else "TABLE"
    db.rows(f"CREATE {kind} {name} ({TABLES[name].format(**db.dialect._asdict())})")
    for index in _INDEXES:
        if index.startswith(f"{name}_"):
            create_index(db, index)


def create_index(db: Database, name: str) -> None:
    table, columns = name.partition("_")[0], _INDEXES[name].format(then_id=db.dialect.then_id)
    db.rows(f"CREATE INDEX {name} ON {table} {columns}")


def check_version(version: int, where: object) -> None:
    if not 1 <= version <= FORMAT_VERSION:
        raise ConfigError(
            f"{where} was written by a newer Mannerly (format {version}; this one reads up to "
            f"{FORMAT_VERSION}); upgrade to open it"
        )
