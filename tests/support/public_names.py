"""Everything that `wherry` and its public modules export."""

import inspect

import wherry


def public_names():
    """Return each exported object once, under the first of its paths."""
    found, seen, modules = {}, set(), [("wherry", wherry)]
    for path, module in modules:
        for name in sorted(module.__all__):
            item = getattr(module, name)
            if id(item) not in seen:
                seen.add(id(item))
                found[f"{path}.{name}"] = item
                if inspect.ismodule(item):
                    modules.append((f"{path}.{name}", item))
    return found
