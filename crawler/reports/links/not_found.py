"""Whether a title or a heading says that there is no such page, in the web's main languages."""

# ruff: noqa: RUF001

import re
import unicodedata

# For each language or its neighbours: "not found", and the other words of such a heading.
_LANGUAGES = {
    "ar": ("غير موجودة, غير موجود, لم يتم العثور, تعذر العثور", "الصفحة صفحة على خطأ عذرا"),
    "bg": ("не е намерена", "страницата грешка"),
    "ca": ("no trobada, no s'ha trobat", "pàgina"),
    "cs": ("nenalezena, nebyla nalezena, nenájdená, nenašla, neexistuje", "stránka sa chyba"),
    "da": ("ikke fundet, ikke funnet, findes ikke, finnes ikke, fant ikke", "side siden blev ble"),
    "de": (
        "nicht gefunden, existiert nicht",
        "seite datei die diese angeforderte gesuchte wurde konnte kann werden leider fehler",
    ),
    "el": ("δεν βρέθηκε, δε βρέθηκε", "η σελίδα σφάλμα"),
    "en": (
        "not found, not be found, cannot be found, can't be found, couldn't be found, wasn't found,"
        " can't find, cannot find, couldn't find, not find, not exist, doesn't exist,"
        " no longer exists, no such, missing page, page missing",
        "page file document article post product item content resource url directory the this that"
        " requested you you're are were looking for we is was does could can or it http error oops"
        " whoops sorry",
    ),
    "es": (
        "no encontrada, no encontrado, no se encontró, no se ha encontrado, no existe",
        "página la esta lo sentimos",
    ),
    "et": ("ei leitud", "lehte lehekülge viga"),
    "fa": ("پیدا نشد, یافت نشد", "صفحه برگه مورد نظر خطا"),
    "fi": ("ei löytynyt, ei löydy", "sivua virhe"),
    "fr": ("introuvable, non trouvée, n'existe pas", "page la cette demandée est erreur oups"),
    "he": ("לא נמצא, לא קיים", "הדף דף העמוד עמוד שגיאה"),
    "hi": ("नहीं मिला", "पृष्ठ पेज"),
    "hr": ("nije pronađena, није пронађена", "stranica страница greška"),
    "hu": ("nem található, nincs ilyen", "az a keresett oldal hiba"),
    "id": ("tidak ditemukan, tidak ditemui, tidak dijumpai", "halaman laman"),
    "it": ("non trovata, non esiste", "pagina la errore"),
    "ja": ("見つかりません, 見つかりませんでした, 存在しません", "お探しの ページ が は エラー"),
    "ko": ("찾을 수 없습니다, 찾을 수 없음", "페이지를 요청하신 오류"),
    "lt": ("nerastas, nav atrasta", "puslapis lapa"),
    "nl": ("niet gevonden, bestaat niet", "pagina de deze fout"),
    "pl": ("nie znaleziono, nie znaleziona, nie została znaleziona, nie istnieje", "strona strony"),
    "pt": ("não encontrada, não encontrado, não existe", "página a esta erro"),
    "ro": ("negăsită, inexistentă, nu a fost găsită", "pagina eroare"),
    "ru": ("не найдена, не найдено, не существует", "страница страницы такой ошибка"),
    "sl": ("ni mogoče najti, ne obstaja", "strani stran"),
    "sv": ("hittades inte, inte hittas, finns inte", "sidan kunde kan fel"),
    "th": ("ไม่พบ", "หน้า เว็บ นี้ ที่ต้องการ"),
    "tr": ("bulunamadı", "sayfa hata"),
    "uk": ("не знайдено, не знайдена", "сторінку сторінка помилка"),
    "vi": ("không tìm thấy, không tồn tại", "trang nào lỗi"),
    "zh": ("未找到, 找不到, 没有找到, 不存在", "页面 頁面 网页 網頁 您访问的 该 错误 錯誤"),
}
_UNSPACED = ("ja", "th", "zh")
_SEPARATOR = re.compile(r"\s[-–—:/]+\s|[|·•»«｜]")
_LONGEST_NAME = 3  # words; of a site, beside the heading in a title


def words_of(text: str) -> str:
    """In lower case, without accents and punctuation, and with one space between them."""
    letters = unicodedata.normalize("NFKD", text.casefold())
    unmarked = "".join(each for each in letters if unicodedata.category(each)[0] != "M")
    return " ".join(re.findall(r"[^\W_]+", unmarked))


def _any_of(terms: dict[str, list[str]]) -> re.Pattern[str]:
    spaced, unspaced = list[str](), list[str]()
    for language, its_terms in terms.items():
        (unspaced if language in _UNSPACED else spaced).extend(map(words_of, its_terms))
    longest_first = ("|".join(sorted(each, key=len, reverse=True)) for each in (spaced, unspaced))
    return re.compile(r"\b(?:{})\b|{}".format(*longest_first))


_NOT_FOUND = _any_of({name: terms.split(", ") for name, (terms, _) in _LANGUAGES.items()})
_OTHER_WORDS = _any_of({name: terms.split() for name, (_, terms) in _LANGUAGES.items()})
_CODE = re.compile(r"(?<![\da-z])404(?![\da-z])")
_PAGE_NUMBER = re.compile(r"(page|pagina|seite|страница|strona|sayfa) 404")


def is_mentioned(text: str) -> bool:
    """As by a notice, but also by an article about such notices."""
    words = words_of(text)
    return bool(_NOT_FOUND.search(words) or _CODE.search(words))


def is_all_it_says(heading: str, site_title: str) -> bool:
    """Apart from the site's name."""
    site_words = set(words_of(site_title).split())
    is_said = False
    for part in map(words_of, _SEPARATOR.split(heading)):
        rest = _OTHER_WORDS.sub(" ", _CODE.sub(" ", _NOT_FOUND.sub(" ", part)))
        own_words = set(rest.split()) - site_words
        if len(own_words) > _LONGEST_NAME:
            return False
        is_said |= is_mentioned(part) and not (own_words or _PAGE_NUMBER.fullmatch(part))
    return is_said
