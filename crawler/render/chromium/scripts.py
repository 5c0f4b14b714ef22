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
    const screens = %d, way = Symbol.for("way");
    let hasMoved = screens == 0;
    for (const box of [document.scrollingElement, ...document.querySelectorAll("body, body *")]) {
        const end = box.scrollHeight - box.clientHeight, before = box.scrollTop;
        if (end > 0) {
            if (screens == 0) box[way] = {at: before, end};
            box.scrollTo({top: end - 0.9 * screens * box.clientHeight, behavior: "instant"});
            hasMoved ||= box.scrollTop != before;
        }
    }
    hasMoved;
}"""
# One screen further along the way that SCROLL has leapt over. It gives false at the end of that.
SCROLL_A_SCREEN = """{
    let hasMoved = false;
    for (const box of [document.scrollingElement, ...document.querySelectorAll("body, body *")]) {
        const way = box[Symbol.for("way")];
        if (way && way.at < way.end) {
            way.at += Math.max(0.8 * box.clientHeight, 20);
            box.scrollTo({top: way.at, behavior: "instant"});
            hasMoved = true;
        }
    }
    hasMoved;
}"""
ASK_FOR_DRAWING = """{
    const mark = Symbol.for("is drawn");
    globalThis[mark] = false;
    requestAnimationFrame(() => requestAnimationFrame(() => globalThis[mark] = true));
}"""
IS_DRAWN = 'globalThis[Symbol.for("is drawn")]'
COUNT_ELEMENTS = 'document.querySelectorAll("*").length'

# Gives a value of `Press`. With `inTurn`, it presses the match that it has pressed least often.
PRESS = """((selector, phrases, inTurn) => {
    const roots = [document], all = [], count = Symbol.for("presses");
    for (const root of roots) {
        for (const element of root.querySelectorAll("*")) {
            all.push(element);
            if (element.shadowRoot) roots.push(element.shadowRoot);
        }
    }
    const mark = isOn => phrases.forEach((phrase, n) => all.forEach(each =>
        each.toggleAttribute(`mannerly-has-${n}`, isOn && each.textContent.includes(phrase))));
    mark(true);
    let matches;
    try {
        matches = roots.flatMap(root => [...root.querySelectorAll(selector)]);
    } finally {
        mark(false);
    }
    if (!matches.length) return "missing";
    const usable = matches.filter(element => element.getClientRects().length
        && !element.closest(":disabled, [aria-disabled=true], .disabled")
        && !(inTurn && element[count] && element.matches("[aria-expanded=true]"))
        && !(phrases.length && matches.some(other => other != element && element.contains(other))));
    if (!usable.length) return "disabled";
    if (inTurn) usable.sort((one, other) => (one[count] || 0) - (other[count] || 0));
    const button = usable[0];
    button[count] = (button[count] || 0) + 1;
    const event = {bubbles: true, cancelable: true, composed: true, pointerType: "mouse"};
    for (const type of ["pointerdown", "mousedown", "pointerup", "mouseup", "click"]) {
        button.dispatchEvent(new PointerEvent(type, event));
    }
    return usable.some(element => !element[count]) ? "one of several" : "pressed";
})(...%s)"""
