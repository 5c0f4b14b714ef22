"""The JavaScript that is run in a page."""

# The page's clock starts at the time of its fetch, so that a replay asks for the same URLs.
# A POST with keepalive is a beacon.
AT_START = """{
    const RealDate = Date, realNow = Date.now, shift = %d - realNow();
    const now = RealDate.now = () => realNow() + shift;
    globalThis.Date = new Proxy(RealDate, {
        construct: (_, args, as) => Reflect.construct(RealDate, args.length ? args : [now()], as),
        apply: () => new RealDate(now()).toString(),
    });
    RealDate.prototype.constructor = Date;
    const realFetch = fetch, nothing = async () => new Response(null, {status: 204});
    const isBeacon = options => options?.keepalive && /^post$/i.test(options.method);
    globalThis.fetch = (...args) => isBeacon(args[1]) ? nothing() : realFetch(...args);
}"""

# A page finds nothing of the one that had its tab before.
FORGET_EARLIER_PAGE = """
if (top == self) {
    window.name = "";
    sessionStorage.clear();
}"""

HAS_STORED = "sessionStorage.length + localStorage.length > 0"

# To a number of screens above the end. It gives false if everything was at its top a screen ago.
SCROLL = """{
    const screens = %d;
    let hasMoved = screens == 0;
    for (const box of [document.scrollingElement, ...document.querySelectorAll("body, body *")]) {
        const end = box.scrollHeight - box.clientHeight, before = box.scrollTop;
        if (end > 0) {
            box.scrollTo({top: end - 0.9 * screens * box.clientHeight, behavior: "instant"});
            hasMoved ||= box.scrollTop != before;
        }
    }
    const mark = Symbol.for("is drawn");
    globalThis[mark] = false;
    requestAnimationFrame(() => requestAnimationFrame(() => globalThis[mark] = true));
    hasMoved;
}"""
IS_DRAWN = 'globalThis[Symbol.for("is drawn")]'
COUNT_ELEMENTS = 'document.querySelectorAll("*").length'
