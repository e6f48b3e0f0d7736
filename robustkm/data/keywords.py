"""Keyword lists for column names, and the parser that matches names against them.

Names are matched by whole words, so "width" and "paid" are not IDs, and mostly by the last word, which is the head
noun: "class_size" is a size, while "size_class" is a class.
"""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass


def _split_keywords(text: str) -> frozenset[str]:
    return frozenset(text.split())


ID = _split_keywords("id ids uid uuid guid pk identifier sku ean upc isbn barcode ssn imei iban mrn seqn")
# Words for "number" that never mean a count.
ID_NUMBER = _split_keywords("nr nro nummer numero numer cislo номер 番号 编号")
NUMBER = ID_NUMBER | _split_keywords("no num number nbr # key ref reference index idx serial seq")
PHONE = _split_keywords("phone telephone tel mobile fax telefon telefono")
POSTCODE = _split_keywords("zip zipcode postcode postal postalcode plz postleitzahl pincode cep fips")
# In these languages the word for "code" comes first, as in "Kód obce".
_CODE_PREFIXES = _split_keywords("codigo codice kod kode")
CODE = _split_keywords("code codes cd") | _CODE_PREFIXES

# Entities that can each have many rows in a table of transactions.
ENTITIES = _split_keywords(
    "account buyer client cust customer donor guest member participant patient person player "
    "respondent shop shopper student subj subject user visitor kunde kd mitglied proband "
    "teilnehmer cliente paciente paziente usuario sujeto sujet klant klient kund asiakas клиент"
)
# Nouns that denote an ID when they stand alone or precede a word from `NUMBER`.
NUMBERED_ITEMS = ENTITIES | _split_keywords(
    "account acct animal application article asset badge batch bill booking car card case chick "
    "claim client company contract cust customer device document emp employee entry firm flight "
    "household house individual invoice iso item line loan lot machine member model obs "
    "observation order part participant passenger patient person player plot policy product "
    "rec receipt record reference registration replicate resp respondent response roll room row "
    "run sample school seat sensor serial session shop site sl specimen sr staff station store "
    "student subj subject supplier tag ticket tracking transaction trial user vendor "
    "artikel bestell kunden personal rechnungs cliente"
)
# Small integers under these names are counts, not IDs.
COUNTABLE_ITEMS = _split_keywords("car card device employee household item loan room seat staff")
# As the head noun of a name, these denote a category regardless of the preceding words.
CATEGORY_NOUNS = _split_keywords(
    "type category cat group class region zone district province county segment status sex gender "
    "ethnicity nationality department dept continent cohort typ tipo kategorie geschlecht sexo"
)
# These denote a category only as the whole name: "sales_channel" may be one, but "red_channel" is not.
STANDALONE_CATEGORY_NOUNS = _split_keywords(
    "arm block borough branch brand channel city country division "
    "industry language location marital neighborhood neighbourhood occupation origin race religion "
    "season sector shift state team territory town treatment ward bundesland land pais "
    "abteilung agence filiale kreis magasin standort sucursal tienda"
)

# Names of ground-truth label columns, in decreasing order of confidence.
LABELS = (
    _split_keywords("label labels class classes target truth groundtruth klasse classe clase"),
    _split_keywords("species variety cultivar diagnosis outcome cluster"),
    _split_keywords("segment group category type"),
)
LABEL_QUALIFIERS = _split_keywords("true known actual ground real gold expected")

NAMES = _split_keywords("name names title nom nombre nome naam")
FREE_TEXT = _split_keywords("comment comments note notes remark remarks description text feedback url")

YEAR = _split_keywords("year yr yyyy fy jahr annee ano anno jaar")
AGE_PROXIES = _split_keywords("birth born built founded established")
DATE = _split_keywords("date datetime timestamp dob birthdate birthday datum fecha")
TIMESTAMP = _split_keywords(
    "time ts dt epoch day month week period at on when created updated modified joined signup "
    "registered hired opened closed start started end ended due"
)
NOISE_LABELS = _split_keywords("outlier outliers noise anomaly")  # values of a label column that name no class
DATE_PART_MAXIMA = {
    **dict.fromkeys(_split_keywords("month mo mnth monat mes mois"), 12),
    **dict.fromkeys(_split_keywords("quarter qtr"), 4),
    **dict.fromkeys(_split_keywords("weekday dow dayofweek"), 7),
    **dict.fromkeys(_split_keywords("week weekofyear"), 53),
    **dict.fromkeys(_split_keywords("day dayofmonth"), 31),
    **dict.fromkeys(_split_keywords("doy dayofyear"), 366),
    "hour": 24,
}

# Keywords for tables of transactions.
ORDERS = _split_keywords(
    "order invoice receipt transaction basket booking bill ticket visit rechnungs rechnung bestell "
    "bestellung beleg commande facture pedido factura"
)
PRICE = _split_keywords("price preis einzelpreis prix precio prezzo preco")
MONEY = PRICE | _split_keywords(
    "amount amt revenue sales spend spent paid payment dollar dollars usd eur gbp cost "
    "donation turnover betrag umsatz summe montant importe valor monto bedrag kwota belopp importo"
)
TOTAL = _split_keywords("total value gesamt")
SALE_TERMS = TOTAL | ORDERS | _split_keywords("line net gross grand sub purchase sale")
NET_OR_GROSS = _split_keywords("net gross netto brutto")
NON_SPEND = _split_keywords("tax vat discount shipping freight tip rate percent %")
DEDUCTIONS = _split_keywords("discount refund refunded")
ITEM_QUANTITY = _split_keywords("quantity qty units menge anzahl quantite cantidad")
# Keywords for long-format data.
WAVES = _split_keywords("wave visit time timepoint year month week day round session period trial welle jahr")
MEASURES = _split_keywords(
    "measure measurement variable metric indicator attribute feature parameter analyte question gene kennzahl merkmal"
)

DURATION = _split_keywords(
    "duration elapsed length pace lap split finish chip net gun total spent wait waiting handle "
    "runtime taken dauer duree duracion durata result"
)
HOURS = _split_keywords("hours hrs sleep slept worked stunden heures horas")
TIME_OF_DAY = _split_keywords(
    "start started end ended at arrival departure open opens close closes clock timestamp created "
    "bedtime wake sunrise sunset day uhrzeit heure hora"
)
_COORDINATE_AXES = {
    **dict.fromkeys(_split_keywords("lat latitude latitud latitudine breitengrad"), "latitude"),
    **dict.fromkeys(_split_keywords("lon lng long longitude longitud longitudine langengrad"), "longitude"),
}

# After one of these, the last word is not the head noun: "sales per region", "lines of code".
PREPOSITIONS = _split_keywords("per of by in to with since until from for this each")
AGGREGATES = _split_keywords("n num count total sum avg average mean median min max pct percent share % days")
QUANTITIES = AGGREGATES | _split_keywords(
    "age amount area balance cost depth distance dose duration height hours income length level "
    "mass minutes months points population price profit quantity qty rate rating revenue salary "
    "sales score seconds size speed spend temp temperature value values visits volume weight width "
    "years easting northing umsatz einkommen preis betrag gehalt kosten einwohner prix montant "
    "revenu salaire precio importe ingresos ventas"
)

# Columns added by Qualtrics, SurveyMonkey, LimeSurvey, Microsoft Forms, Typeform, SoSci and Kobo.
_SURVEY_METADATA = _split_keywords(
    "responseid recordeddate distributionchannel userlanguage "
    "recipientlastname recipientfirstname recipientemail externalreference "
    "externaldatareference collectorid customdata submitdate datesubmitted lastpage "
    "startlanguage datestarted datelastaction lastmodifiedtime networkid "
    "submitdateutc startdateutc questnnr lastdata maxpage timesum timersi missrel qviewer "
    "submissiontime validationstatus submittedby"
)
# Any table may have these, so they count only with other evidence of a survey tool.
_AMBIGUOUS_SURVEY_METADATA = _split_keywords(
    "startdate enddate starttime status responsetype progress finished respondentid seed duration "
    "interviewtime totaltime started mode missing index version durationinseconds ipaddress "
    "locationlatitude locationlongitude"
)
_PAGE_TIMING_PATTERN = re.compile(
    r"(?i).*(first click|last click|page submit|click count)|(group|question) ?time.*|time\d{3}"
    r"|q_(recaptcha|relevantid|totalduration).*"
)


def find_survey_metadata_columns(names: Iterable[str]) -> set[str]:
    """Return those of `names` that a survey tool added to its export."""
    normalised = {name: re.sub(r"[\W\d_]", "", name.lower()) for name in names}
    definite = {
        name for name in normalised if normalised[name] in _SURVEY_METADATA or _PAGE_TIMING_PATTERN.fullmatch(name)
    }
    candidates = definite | {name for name in normalised if normalised[name] in _AMBIGUOUS_SURVEY_METADATA}
    is_qualtrics = {"progress", "durationinseconds"} <= set(normalised.values())
    return candidates if is_qualtrics or (definite and len(candidates) + len(definite) >= 4) else set()


@dataclass(frozen=True)
class ParsedColumnName:
    """A column name as lower-case words, without accents, digits or a unit in brackets."""

    words: tuple[str, ...]
    is_numbered: bool  # part of a series, such as "Item 3" or "FY2021"

    @staticmethod
    def from_text(name: str) -> ParsedColumnName:
        """Parse the column name `name`, splitting camel case and known compound words."""
        text = re.sub(r"\([^()]*\)|\[[^\[\]]*\]", " ", name[:200]).strip() or name[:200]
        text = re.sub(r"(?i)\bn\.?[°º]|№", " nr ", text)
        text = "".join(
            character for character in unicodedata.normalize("NFKD", text) if not unicodedata.combining(character)
        )
        text = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", text).lower()
        tokens = re.findall(r"[^\W\d_]+|[#%]|/", text)
        words = tuple(part for word in tokens for part in _split_compound_word(word))
        return ParsedColumnName(words, any(character.isdigit() for character in text))

    def has_any(self, keywords: frozenset[str]) -> bool:
        """Return whether any word of the name is in `keywords`."""
        return not keywords.isdisjoint(self.words)

    @property
    def joined(self) -> str:
        """The words concatenated, for matching the whole name against a keyword list."""
        return "".join(self.words)

    @property
    def head_noun(self) -> str:
        """The last word, or empty for an aggregate, a ratio or a sentence such as a question."""
        if self.words and self.words[0] in _CODE_PREFIXES:
            return self.words[0]
        if not 0 < len(self.words) <= 4 or self.has_any(PREPOSITIONS) or self.has_any(AGGREGATES - {self.words[-1]}):
            return ""
        return self.words[-1]

    @property
    def is_placeholder(self) -> bool:
        """Whether software generated the name for an unnamed column."""
        return self.joined in ("", "column", "unnamed")

    @property
    def is_id(self) -> bool:
        """Whether the name denotes an identifier."""
        if self.head_noun in NUMBER and len(self.words) > 1:
            return self.words[-2] in NUMBERED_ITEMS or self.words[-2] in ID
        has_number_prefix = self.words[:1] in (("nr",), ("nro",), ("numero",)) and self.words[-1] in NUMBERED_ITEMS
        has_id_prefix = (
            len(self.words) > 1 and (self.words[0] == "id" or has_number_prefix) and not self.has_any(QUANTITIES)
        )
        return self.head_noun in ID or has_id_prefix

    @property
    def may_be_timestamp(self) -> bool:
        """Whether the name could denote a date, as "joined" and "last_login" do."""
        if self.is_numbered or self.has_any(QUANTITIES):
            return False
        return self.head_noun in TIMESTAMP or self.words[:1] in (("first",), ("last",)) or "since" in self.words[-1:]

    @property
    def coordinate_axis(self) -> str | None:
        """The coordinate that the name denotes: "latitude", "longitude" or None."""
        axes = (_COORDINATE_AXES[word] for word in self.words if word in _COORDINATE_AXES.keys() - {"long"})
        return next(axes, "longitude" if self.words[-1:] == ("long",) else None)

    @property
    def label_rank(self) -> int | None:
        """The rank of the name as a ground-truth label: 0 is most likely, None is not a label."""
        core_words = [word for word in self.words if word not in LABEL_QUALIFIERS]
        if len(core_words) == 2 and core_words[1] in ID | CODE | NUMBER | NAMES:
            core_words.pop()
        if self.is_numbered:
            return None
        if len(core_words) == 1 or (len(core_words) == 2 and core_words[1] in ("label", "species")):
            for rank, keywords in enumerate(LABELS):
                if core_words[-1] in keywords:
                    return 0 if self.has_any(LABEL_QUALIFIERS) else rank
        return None


def _split_compound_word(word: str) -> tuple[str, ...]:
    """Split compounds such as "customerid" and "orderdate", but not "paid" or "candidate"."""
    if word == "/":
        return ("per",)
    for suffix in ("id", "no", "nr", "num", "number", "nummer", "code", "key", "name", "date"):
        stem = word.removesuffix(suffix)
        if (
            stem != word
            and len(stem) > 2
            and (stem in NUMBERED_ITEMS or stem in CATEGORY_NOUNS | STANDALONE_CATEGORY_NOUNS)
        ):
            return stem, suffix
    if match := re.fullmatch(r"(.{4,}?)(?:nr|nummer)|(.+)(?:番号|编号|編號)", word):
        return match[1] or match[2], "nr"
    return (word,)
