includes: [dgat-table4-presets.yaml, parts/search-space.yaml, parts/seven-backbones.yaml]
title: "DGAT, Table 4: seven backbones under EERM's protocols"
description: >
  The paper ran out of memory with EERM on EERMArxiv. EERMCora and EERMPhoto are our own draws, unless
  dataset.draw=files takes those that EERM's authors published.
