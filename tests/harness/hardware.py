"""Made-up hardware, as nvidia-smi, sysfs and ibnetdiscover show it."""

import collections
from pathlib import Path

NDR = "400 Gb/sec (4X NDR)"
LEGEND = """
Legend:

  X    = Self
  SYS  = Across sockets
  NODE = Across host bridges
  PHB  = Through a host bridge
  PXB  = Through several bridges
  PIX  = Through one bridge
  NV#  = Over # NVLinks
"""

# Where a device sits. Two on one switch are PIX to each other.
Slot = collections.namedtuple("Slot", "socket switch")
GPUS = [Slot(gpu // 4, gpu) for gpu in range(8)]
RAILS = {f"mlx5_{gpu}": slot for gpu, slot in enumerate(GPUS)}
# Its name starts with a rail's, as NCCL's prefix match would have it.
STORAGE = {"mlx5_10": Slot(0, "storage")}


def _pcie_path(a, b):
    return "PIX" if a == b else "NODE" if a.socket == b.socket else "SYS"


def topo(gpus=GPUS, nics=RAILS | STORAGE, group=8, cells=None, affinity=None, legend=True):
    """`nvidia-smi topo -m`, with its tabs and underline codes.

    Each run of `group` GPUs is a mesh. cells overrides pairs, as {("GPU0", "NIC1"): "PXB"}.
    """
    slots = [*gpus, *nics.values()]
    names = [f"GPU{i}" for i in range(len(gpus))] + [f"NIC{i}" for i in range(len(nics))]
    cells = cells or {}

    def cell(a, b):
        if a == b:
            return " X "
        linked = max(a, b) < len(gpus) and a // group == b // group
        usual = "NV18" if linked else _pcie_path(slots[a], slots[b])
        return cells.get((names[a], names[b])) or cells.get((names[b], names[a])) or usual

    lines = ["\t\x1b[4m" + "\t".join(names) + "\tCPU Affinity\tNUMA Affinity\tGPU NUMA ID\x1b[0m"]
    for a, (socket, _) in enumerate(slots):
        own = affinity or f"{48 * socket}-{48 * socket + 47}\t{socket}\t\tN/A"
        row = [names[a], *(cell(a, b) for b in range(len(slots)))]
        lines.append("\t".join([*row, own if a < len(gpus) else "\t\t\t"]))
    if legend:
        lines.append(LEGEND)
    if legend and nics:
        lines += ["NIC Legend:\n", *(f"  NIC{i}: {name}" for i, name in enumerate(nics)), ""]
    return "\n".join(lines) + "\n"


class Sysfs:
    """A /sys in which the adapters are healthy."""

    def __init__(self, root, names=(*RAILS, *STORAGE)):
        self.root = Path(root)
        self.adapters = self.root / "class/infiniband"
        for name in names:
            self.add(name)

    def add(self, name, port=1, **changes):
        (self.adapters / f"{name}/ports/{port}/counters").mkdir(parents=True)
        files = {"state": "4: ACTIVE", "phys_state": "5: LinkUp", "link_layer": "InfiniBand"}
        files |= {"rate": NDR, "symbol_error": 0, "link_downed": 0, "link_error_recovery": 0}
        self.set(name, port, **files | changes)

    def set(self, name, port=1, **files):
        """Replaces each file in one step, as a reader may be at work."""
        for file, value in files.items():
            folder = self.adapters / f"{name}/ports/{port}"
            (folder / "draft").write_text(f"{value}\n")
            (folder / "draft").replace(folder / ("counters" if type(value) is int else "") / file)

    def down(self, name):
        self.set(name, state="1: DOWN", phys_state="2: Polling", rate="10 Gb/sec (4X SDR)")


class Fabric:
    """Rail-optimised InfiniBand. Host b1-r2-n3 has its mlx5_4 on the leaf b1-r2-leaf4.

    Each leaf has two cables to each spine of its block, and a core joins the blocks' spines.
    A switch goes by its name, and an adapter by "HOST ADAPTER".
    """

    def __init__(self, blocks=2, racks=2, nodes=4, rails=4, spines=2):
        self.cables = []  # [switch, its port, peer, its port, rate]
        self.descriptions = {}
        self._ports = collections.Counter()
        for b in range(1, blocks + 1):
            tops = [f"b{b}-spine{s}" for s in range(1, spines + 1)]
            for rack in (f"b{b}-r{r}" for r in range(1, racks + 1)):
                for rail in range(rails):
                    for n in range(1, nodes + 1):
                        self.connect(f"{rack}-leaf{rail}", f"{rack}-n{n} mlx5_{rail}")
                    for spine in sorted(tops * 2):
                        self.connect(f"{rack}-leaf{rail}", spine)
            for spine in tops * 2 if blocks > 1 else ():
                self.connect(spine, "core")

    def connect(self, switch, peer, rate="4xNDR"):
        self._ports.update([switch, peer])
        peer_port = 1 if " " in peer else self._ports[peer]
        self.cables.append([switch, self._ports[switch], peer, peer_port, rate])

    def _between(self, *ends):
        return [cable for cable in self.cables if {*ends} <= {cable[0], cable[2]}]

    def unplug(self, *ends):
        """The first cable that has these ends."""
        self.cables.remove(self._between(*ends)[0])

    def power_off(self, name):
        """A switch or a host."""
        self.cables = [c for c in self.cables if name not in (c[0], c[2].split()[0])]

    def move(self, adapter, switch):
        self.unplug(adapter)
        self.connect(switch, adapter)

    def set_rate(self, rate, *ends):
        self._between(*ends)[0][4] = rate

    def _description(self, name):
        return self.descriptions.get(name, name if " " in name else f"MF0;{name}:MQM9700/U1")

    def text(self, order=list):
        """What ibnetdiscover prints. `order` rearranges the devices."""
        links = collections.defaultdict(list)
        for switch, port, peer, peer_port, rate in self.cables:
            links[switch].append((port, peer, peer_port, rate))
            links[peer].append((peer_port, switch, port, rate))
        lids = {name: lid for lid, name in enumerate(self._ports, 1)}
        guids = {name: f"{0x0002C90300000000 + 16 * lid:016x}" for name, lid in lids.items()}
        ids = {name: ("H-" if " " in name else "S-") + guid for name, guid in guids.items()}
        names = order(sorted(links, key=lambda name: " " in name))
        origin = guids[names[-1]]
        lines = ["#", "# Topology file: generated on Mon Jan  5 09:00:00 2026", "#"]
        lines.append(f"# Initiated from node {origin} port {origin}")
        for name in names:
            guid, adapter = guids[name], " " in name
            own = f'"{ids[name]}"\t\t# "{self._description(name)}"'
            lines += ["", "vendid=0x2c9", "devid=0x1021", f"sysimgguid=0x{guid}"]
            if adapter:
                lines += [f"caguid=0x{guid}", f"Ca\t1 {own}"]
            else:
                lines.append(f"switchguid=0x{guid}({guid})")
                lines.append(f"Switch\t128 {own} enhanced port 0 lid {lids[name]} lmc 0")
            for port, peer, peer_port, rate in sorted(links[name]):
                near = f"[{port}]({guid}) " if adapter else f"[{port}]"
                far = f'"{ids[peer]}"[{peer_port}]' + (f"({guids[peer]}) " if " " in peer else "")
                lid = f"lid {lids[name]} lmc 0 " if adapter else ""
                remark = f'{lid}"{self._description(peer)}" lid {lids[peer]} {rate}'
                lines.append(f"{near}\t{far}\t\t# {remark}")
        return "\n".join(lines) + "\n"
