# Comments may come first.
---
HeapProfileRecords:
  - GUID: _Z4leafv
    AllocSites:
      - &site
        Callstack:
          - { Function: _Z4leafv, LineOffset: 1, Column: 22, IsInlineFrame: true }
          - { Function: main, LineOffset: 2, Column: 5, IsInlineFrame: false }
        MemInfoBlock: { AllocCount: 1, TotalSize: 400, MinSize: 0, TotalLifetime: 1000000, TotalLifetimeAccessDensity: 1 }
  - GUID: main
    AllocSites: [ *site ]
    CallSites:
      - Frames:
          - { Function: main, LineOffset: 9, Column: 3, IsInlineFrame: false }
        CalleeGuids: [ _Z6targetv, 0x10 ]
  - GUID: _Z4leafv
    AllocSites:
      - Callstack:
          - { Function: _Z4leafv, LineOffset: 3, Column: 1, IsInlineFrame: false }
        MemInfoBlock: { AllocCount: 2, TotalSize: 30, TotalLifetime: 1000000 }
DataAccessProfiles:
  SampledRecords:
    - { Symbol: "a: #b", AccessCount: 9, Locations: [ { FileName: a.cc, Line: 7 } ] }
    - { Hash: 101, AccessCount: 3 }
  KnownColdSymbols: [ unused ]
  KnownColdStrHashes: [ 5 ]
