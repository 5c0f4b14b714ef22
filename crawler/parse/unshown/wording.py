"""What placeholders and buttons say, in the major languages. All match text in lower case."""

import re

_LOADING = (
    r"loading|fetching|please wait|one moment|wird geladen|werden geladen|lädt|laden|lade"
    r"|bitte warten|chargement|veuillez patienter|cargando|carregando|a carregar|aguarde"
    r"|caricamento|ładowanie|wczytywanie|načítání|načítám|laddar|laster|indlæser|ladataan"
    r"|betöltés|se încarcă|yükleniyor|загрузка|загружается|завантаження|φόρτωση|memuat|đang tải"
    r"|جار[يٍ]? التحميل|در حال بارگذاری|טוען|लोड हो रहा है|กำลังโหลด"
    r"|読み込み中|読込中|ロード中|加载中|正在加载|載入中|正在載入|로딩 ?중|불러오는 중"
)
# Without the dots, "Loading data" may as well be a topic.
LOADING = re.compile(
    r"(loading|please wait|chargement en cours|cargando|carregando|wird geladen"
    r"|読み込み中|加载中|載入中|로딩 ?중)[.!]?"
    rf"|(.{{0,25}}\W)?({_LOADING})(\W.{{0,40}})?(\.\.\.|…)"
)
LOADING_OR_TOPIC = re.compile(
    rf"({_LOADING})( \S+){{1,3}}|(\S+ ){{1,3}}(wird|werden) geladen\.?"
    r"|.{1,12}(読み込み|加载|載入)中"
)
TRAILS_OFF = re.compile(r"[^\W\d]\S*( \S+){0,2} ?(\.\.\.|…)")  # as "Loading…" does in any language

LOAD_MORE = re.compile(
    r"load (\w+ )?(more|older|next)\b.*|(show |view |see )?(more|older) (results|posts|products"
    r"|items|articles|stories|entries|jobs|news)|(mehr|weitere)( \w+)? laden"
    r"|(charger|chargez) plus.*"
    r"|plus de résultats|cargar más.*|más resultados|carregar mais.*|carica (altr[oie]|di più).*"
    r"|meer( \w+)? laden|laad meer.*|(załaduj|wczytaj) więcej|načíst (další|více)|ladda (fler|mer)"
    r"|(загрузить|показать) ещ[её].*|завантажити ще|daha fazla yükle|muat lebih banyak|tải thêm"
    r"|تحميل المزيد|और लोड करें|(さらに|もっと)読み込む|加载更多|載入更多"
)
# These also open a fold.
SHOW_MORE = re.compile(
    r"(show|see|view|load) ((\d+ )?more|all)\b.*|(mehr|weitere|alle)( \w+){0,2} (anzeigen|zeigen)"
    r"|tout (voir|afficher)|(voir|afficher) tou[st].*|(ver|mostrar) tod[oa].*|показать вс[её].*"
    r"|(voir|afficher) plus.*|(ver|mostrar) (más|mais).*|mostra (altr[oie]|di più).*|toon meer"
    r"|meer (tonen|weergeven)|pokaż więcej|zobrazit (další|více)|visa (fler|mer)|vis (flere|mere?)"
    r"|näytä lisää|показать больше|показати (ще|більше)|daha fazla( göster)?|xem thêm"
    r"|(lihat|tampilkan) lebih banyak|عرض المزيد|और देखें"
    r"|もっと見る|さらに表示|(查看|显示|顯示)更多|더 ?보기"
)
NEXT_ARROWS = frozenset(">\u203a»→\u276f⟩〉▶►")
NEXT = re.compile(
    r"(go to )?next( page)?|older|weiter|nächste( seite)?|(page )?suivante?|(página )?siguiente"
    r"|próxim[oa]( página)?|seguinte|(pagina )?successiv[oa]|avanti|volgende( pagina)?"
    r"|następna( strona)?|další|nästa|næste|neste|seuraava|далее|впер[её]д|следующая( страница)?"
    r"|наступна|sonraki|berikutnya|selanjutnya|التالي|अगला"
    r"|次へ?|次のページ|下一?[页頁]|다음( 페이지)?"
)

ACCEPT = re.compile(
    r"(yes,? )?(i )?(accept|agree|allow|consent)\b.*|ok(ay)?|got it|i understand|yes|enter( site)?"
    r"|(yes,? )?i('m|\u2019m| am) (over |at least )?\d\d.*|(\w+ ){0,2}(akzeptieren|zustimmen"
    r"|annehmen|erlauben|zulassen|accepteren|toestaan)( .*)?|(ich bin )?einverstanden"
    r"|ich stimme zu|akkoord"
    r"|(tout |j['\u2019])?accepter?\b.*|acept(ar|o)\b.*|aceit(ar|o)\b.*|concordo|accett[ao]\b.*"
    r"|(za)?akceptuj.*|zgadzam się|přijmout.*|souhlasím|godkänn.*|acceptera.*|hyväksy.*|принять.*"
    r"|принимаю|согласен|прийняти.*|(tümünü )?kabul et|terima.*|setuju|chấp nhận.*|أوافق|قبول.*"
    r"|स्वीकार.*|.{0,6}同意(する|します)?|.{0,4}接受.{0,10}|(모두 )?(동의|수락)"
)
IN_PART = re.compile(
    r"only|necessary|essential|select|\bnot\b|\bnur\b|notwendig|auswahl|nicht|nécessaire|\bsans\b"
    r"|\bs[oó]lo\b|necesari|necess[aá]ri|alleen|tylko|только|不|拒|必要|필수"
)
NOTICE = re.compile(
    r"cookie|consent|einwillig|çerez|куки|クッキー|쿠키|ciastecz|\b(18|21)\b|\bage\b|\badults?\b"
)
