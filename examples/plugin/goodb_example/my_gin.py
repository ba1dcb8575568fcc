from torch_geometric.nn import GIN

from good_backbones import hookimpl


@hookimpl
def register_backbones(register):
    register("MyGIN", GIN)
