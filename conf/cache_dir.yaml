cache_dir: ${oc.env:HBFL_CACHE,${oc.env:XDG_CACHE_HOME,'~/.cache'}/hbfl}
