"""Links that may change something when they are followed. In doubt, a link is unsafe."""

import re
import unicodedata
from functools import lru_cache
from urllib.parse import parse_qsl, unquote

from crawler import urls

# In lower case, and without accents.
_LOGS_OUT = re.compile(
    r"\b(?:(?:log|sign) (?:me |you )?(?:out|off)|\w*(?:log|sign)(?:out|off)|end session"
    r"|abmeld(?:en|ung)|ausloggen|deconnexion|deconnecter|cerrar ?(?:la )?sesion"
    r"|desconectar(?:se)?|disconnetti(?:ti)?|(?:terminar|encerrar) ?sessao|uitloggen|afmelden"
    r"|wyloguj|odhlasit|log(?:ga|g)? ?u[td]|kirjaudu ulos|c.k.s yap|[dđ]ang xuat|выити|виити"
    r"|تسجيل الخروج|התנתק(?:ות)?)\b"
)
_VERBS = re.compile(
    r"\b(?:delete|remove|destroy|erase|purge|trash|revert|rollback|unsubscribe|deactivate|revoke"
    r"|loschen|loeschen|entfernen|supprimer|effacer|eliminar|borrar|excluir|apagar|remover|elimina"
    r"|cancella|rimuovi|verwijder(?:en)?|usun|smazat|radera|hapus|xoa|удалить|видалити|حذف|מחק)\b"
)
_DESTROYS = re.compile(
    rf"{_VERBS.pattern}"
    r"|^(?:(?:delete|remove)\w{3,}|\w+(?:delete|remove)|del\w*id)$"  # as `deletepost`
    r"|^(?:cancel|empty) \w+$|^(?:sair|salir|esci) d\w+ \w+$"
    # These are everyday words too, so they count only at the start of one or two.
    r"|^(?:del|sil|slett?|salir|sair|esci|keluar|c[^aeou]k.s|выход|вихід|خروج)(?: \w+)?$"
)
_WITHOUT_SPACES = re.compile(
    "ログアウト|サインアウト|削除|退会|退出|登出|注销|註銷|删除|刪除|移除|로그아웃|삭제|ออกจากระบบ"
    "|लॉग आउट|हटाएं"
)
_LONGEST_LOGOUT, _LONGEST_LABEL, _LONGEST_NAME = 6, 4, 2  # in words
_LONGEST_COMMAND = 8  # a label that starts with the harmful words
_LONGEST_WITHOUT_SPACES = 12  # characters

_WORD_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z])|[\W_\d]+")
_EXTENSION = re.compile(r"\.(?:html?|php|aspx?|jsp|do|action|cgi|pl)$", re.IGNORECASE)
# Only a link that changes something needs a token against forgery.
_TOKEN = re.compile(r"sectok|sesskey|_?wpnonce|_?(csrf|xsrf)\w*|authenticity_token", re.IGNORECASE)
# The editors of DokuWiki, MoinMoin and Foswiki.
_EDITOR = re.compile(r"[?&]do=edit(?![^&#])|[?&]action=edit&editor=|/bin/edit/")


def locks_a_page(url: str) -> bool:
    """A wiki keeps other editors out once anyone, even a visitor, has opened its editor."""
    return "edit" in url and _EDITOR.search(url) is not None


def may_do_harm(url: str) -> bool:
    """By the words of its path and its parameters, also in its route."""
    for part in (urls.target_of(url), url.partition("#")[2].lstrip("!")):
        path, _, query = part.partition("?")
        params = parse_qsl(query, keep_blank_values=True)
        if any(value and _TOKEN.fullmatch(name) for name, value in params):
            return True
        if ("action", "edit") in params:  # WordPress locks the post for its other authors
            return True
        names = [unquote(segment).partition(";")[0] for segment in path.split("/")]
        has_object = bool(query) or names[-1].isdecimal()
        if any(_is_action(name, has_object=has_object) for name in names):
            return True
        if names[-1] in ("cancel", "empty"):
            return True
        names = [name for param in params for text in param for name in text.split("/")]
        if any(_is_action(name, has_object=False) for name in names):
            return True
    return False


def by_their_labels(labels: dict[str, list[str]]) -> list[str]:
    """Of a page's links. One that also has a harmless label leads to a page, or else logs out."""
    return [
        url
        for url, own in labels.items()
        if own and (all(map(says_harm, own)) or any(map(_says_logout, own)))
    ]


@lru_cache(maxsize=4096)  # most labels are a menu's
def says_harm(label: str) -> bool:
    words = _words_of(label)
    start = " ".join(words[:3]) if len(words) <= _LONGEST_COMMAND else ""
    is_command = _LOGS_OUT.match(start) or (len(words) > 2 and _VERBS.match(start))
    return bool(is_command) or _has_harmful_word(label, _LONGEST_LABEL)


@lru_cache(maxsize=4096)
def _says_logout(label: str) -> bool:
    return _LOGS_OUT.fullmatch(" ".join(_words_of(label))) is not None


def _is_action(name: str, *, has_object: bool) -> bool:
    """An article's title, as `how-to-delete-a-branch`, and a manual's `delete.html` are none."""
    is_static = name.endswith((".html", ".htm"))
    name = _EXTENSION.sub("", name)
    if is_static and not has_object:
        return _has_harmful_word(name, 0)
    is_title = not has_object and re.search(r"[- ]", name)
    return _has_harmful_word(name, _LONGEST_NAME if is_title else _LONGEST_LOGOUT)


def _has_harmful_word(text: str, most_words: int) -> bool:
    """Words that destroy count in a text of up to so many words. Those that log out are surer."""
    if len(text) <= _LONGEST_WITHOUT_SPACES and _WITHOUT_SPACES.search(text):
        return True
    words = _words_of(text)
    phrase = " ".join(words)
    if len(words) <= _LONGEST_LOGOUT and _LOGS_OUT.search(phrase):
        return True
    return len(words) <= most_words and _DESTROYS.search(phrase) is not None


def _words_of(text: str) -> list[str]:
    letters = (c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    return _WORD_BREAK.sub(" ", "".join(letters)).lower().split()
