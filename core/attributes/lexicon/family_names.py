"""Everyday words for whole families of places. No map has such labels, so the lexicon lacks them.

They are model-labelled.
"""

from __future__ import annotations

from .spelling import spelling

# Each line starts with a family, or with a broad kind, as the lexicon calls it.
_NAMES = """
nightlife, Nachtleben, vie nocturne, vida nocturna, vida noturna, vita notturna, nachtleven,
    uitgaan, życie nocne, gece hayatı, hiburan malam, ночная жизнь, нічне життя, ナイトライフ,
    夜遊び, 夜生活, 유흥, حياة ليلية;
food and drink, food, eating out, Essen, restauration, hostelería, gastronomía, ristorazione,
    horeca, yeme içme, kuliner, общепит, 飲食店, 餐饮, 음식점;
shopping, retail, Einkaufen, Einzelhandel, commerces, comercio, compras, negozi, winkels, zakupy,
    alışveriş, belanja, магазины, 買い物, 购物, 쇼핑, تسوق;
lodging, hébergement, alojamiento, hospedagem, alloggio, noclegi, konaklama, penginapan,
    宿泊施設, 住宿, 숙박;
education, Bildung, enseignement, educación, educação, istruzione, onderwijs, edukacja, eğitim,
    pendidikan, образование, 教育, 교육, تعليم;
health, Gesundheit, santé, salud, saúde, sanità, gezondheid, zdrowie, sağlık, kesehatan,
    здравоохранение, 医療, 医疗, 의료, صحة;
culture, Kultur, cultura, cultuur, kultura, budaya, культура, 文化, 문화, ثقافة;
entertainment, Unterhaltung, divertissement, entretenimiento, entretenimento, intrattenimento,
    rozrywka, eğlence, hiburan, развлечения, 娯楽, 娱乐, 오락, ترفيه;
sports, sport, deporte, esporte, desporto, spor, olahraga, спорт, スポーツ, 体育, 스포츠, رياضة;
sights, Sehenswürdigkeiten, sites touristiques, atracciones, atrações, attrazioni,
    bezienswaardigheden, zabytki, достопримечательности, 観光地, 景点, 관광지;
finance, Finanzen, finanzas, finanças, finanza, financiën, finanse, keuangan, финансы, 金融, 금융;
industry, Industrie, industria, przemysł, sanayi, industri, промышленность, 工業, 工业, 산업;
transport, Verkehr, transporte, trasporti, vervoer, ulaşım, transportasi, транспорт, 交通, 교통;
housing, Wohnen, logement, vivienda, habitação, abitazioni, wonen, konut, жильё, 住宅, 주택
"""
_ENGLISH = {
    spelling(name.strip()): line.split(",")[0].strip()
    for line in _NAMES.split(";")
    for name in line.split(",")
}


def family_name(word: str) -> str:
    """The lexicon's name for a family, or else the word itself.

    >>> family_name("NACHTLEBEN"), family_name("bar")
    ('nightlife', 'bar')
    """
    return _ENGLISH.get(spelling(word), word)
