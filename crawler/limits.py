"""Bounds on what the web may send. docs/limits.md lists those that a user may meet."""

MIB = 1024 * 1024

URL_LENGTH = 8_000
REDIRECTS = 20
HEADER_BYTES = 64 * 1024
HEADERS = 500
ALL_HEADER_BYTES = 256 * 1024
COOKIE_BYTES = 4096  # of a name and its value
COOKIE_HEADER = 8190
COOKIES_PER_DOMAIN = 180
COOKIES = 3300
LARGE_BODY = 1 * MIB  # a larger one waits on disk until there is memory for it
LINKS = 100_000
LINK_BYTES = 20 * MIB
ITEM_BYTES = 64 * MIB  # of one page
HANDLER_REQUESTS = 10_000  # and clicks, that one page's handler waits for
LOGIN_PAGE = 2 * MIB  # its form must lie within that
SHORT_TEXT = 2_000  # characters kept of a title or description

PARSE_SECONDS = 3.0  # of processor time, so that a busy machine changes no result
PARSE_SECONDS_PER_MIB = 0.5
PARSE_MEMORY = 700 * MIB
PARSE_RESULT = 64 * MIB
SITEMAP_BYTES = 50 * MIB

RENDER_MEMORY = 700 * MIB  # of the process that runs one page
RENDER_REQUESTS = 500  # of one page, counting those that the archive answers
RENDER_REPEATS = 8  # of one request by one page, over the network
RENDER_POLLS = 6  # in a row that add nothing to a page that has content
RENDER_CLICKS = 200  # on one page for `click`, and as many screens of a list that drops its rows
RENDER_BODY = 64 * MIB  # the browser takes no larger reply
RENDER_BYTES = 256 * MIB  # of all replies to one page

ROBOTS_BYTES = 500 * 1024
ROBOTS_WORK = 20_000_000  # rules that may fit a URL, times its length
ROBOTS_REDIRECTS = 5
ROBOTS_LIFETIME = 24 * 3600

LONGEST_WAIT = 3600  # a host that asks for more is left for a later run
LONGEST_PAUSE = 24 * 3600  # a longer Retry-After counts as this
FAILED_URLS_IN_A_ROW = 5
DNS_SECONDS = 20
IDLE_CONNECTIONS = 256
SEED_LINE = 1 * MIB
CONFIG_BYTES = 10 * MIB
