"""HTML construction that escapes all text that is not already marked as safe."""

from markupsafe import Markup, escape


def render_tag(name: str, *children: str, **attributes: str) -> Markup:
    """Return the HTML element `name`, escaping `attributes` and any of `children` that is not `Markup`.

    A trailing underscore is removed from attribute names, so `class_` gives `class`.
    """
    attribute_text = "".join(f' {key.rstrip("_")}="{escape(value)}"' for key, value in attributes.items())
    return Markup(f"<{name}{attribute_text}>{Markup().join(children)}</{name}>")
