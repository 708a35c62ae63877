"""Turning a query's parts into the terms that the kernels take."""

from contextlib import suppress

from emdex.emd.classifier import Classifier
from emdex.emd.signature import Signature
from emdex.emd.terms import EmdTerm, TaughtPart, Term, VectorTerm
from emdex.errors import InvalidRequest
from emdex.images.region import focus
from emdex.methods.base import EmdMethod, Method, VectorMethod
from emdex.search.pictures import Pictures, SharedCache
from emdex.search.tasks import ClassifierFields, DescribedParts, Query, QueryPart, Version
from emdex.search.teacher import Teacher


class Describer:
    def __init__(self, pictures: Pictures, teacher: Teacher) -> None:
        self._pictures, self._teacher = pictures, teacher
        # Paging, another fraction and explaining each hit all ask for the same part again.
        self._parts = SharedCache[list[Signature]](32)

    def describe(self, query: Query) -> DescribedParts:
        def described(part: QueryPart, method: Method) -> list[Version] | ClassifierFields:
            if part.marks:
                learnt = self._teacher.lesson(query, part.marks, method).classifier
                return ClassifierFields(
                    **{name: getattr(learnt, name) for name in ClassifierFields.model_fields}
                )
            if not (versions := self._ready(query, part, method)):
                self._pictures.check(query, part)
                versions = self._from_pixels(query, part, method)
            return list(map(Version.of, versions))

        return DescribedParts(
            parts={
                name: [described(part, query.recipe.method(name)) for part in query.parts]
                for name in query.weights
            }
        )

    def terms(self, query: Query) -> list[Term]:
        terms: list[Term] = []
        for name, parts in (query.described or self.describe(query)).parts.items():
            method, weight = query.recipe.method(name), query.weights[name]
            emphasis = method.emphasis(query.matching.colour, query.matching.any_camera)
            if isinstance(method, VectorMethod):
                assert isinstance(parts[0], list)
                vector = parts[0][0].centers[0]
                terms.append(VectorTerm(name, weight, vector, method.metric, emphasis))
                continue
            assert isinstance(method, EmdMethod)
            if query.matching.any_rotation:
                emphasis = method.isotropic(emphasis)
            gains, any_camera = emphasis / query.scales[name], query.matching.any_camera
            wanted = tuple(
                TaughtPart(Classifier(**dict(part)), fraction * method.region_share)
                if isinstance(part, ClassifierFields)
                else method.part([each.signature() for each in part], fraction, gains, any_camera)
                for part, fraction in zip(parts, query.fractions, strict=True)
            )
            terms.append(EmdTerm(name, weight, wanted, query.scales[name], emphasis))
        return terms

    def _ready(self, query: Query, part: QueryPart, method: Method) -> list[Signature] | None:
        """The versions of a part that need no pixels."""
        signature = part.signature.signature() if part.signature else None
        if part.stored and not query.matching.any_scale:
            signature = self._pictures.signature(query, part, method.name)
        if signature is None:
            return None
        if not (query.matching.any_rotation and isinstance(method, EmdMethod)):
            return [signature]
        # A method that cannot turn a signature can still turn the picture, if there is one.
        with suppress(*([InvalidRequest] if part.stored else [])):
            return list(method.turned(signature))
        return None

    def _from_pixels(self, query: Query, part: QueryPart, method: Method) -> list[Signature]:
        turn, resize = query.matching.any_rotation, query.matching.any_scale

        def describe() -> list[Signature]:
            picture = self._pictures.picture(query, part)
            picture, wanted = focus(picture, self._pictures.region(query, part, picture))
            if isinstance(method, EmdMethod) and (turn or resize):
                return list(method.versions(picture, wanted, any_rotation=turn, any_scale=resize))
            return [method.describe(picture, wanted)]

        region = self._pictures.identity(query, part), part.box, part.mask, part.polygon
        return self._parts.get((region, method, turn, resize), describe)
