scdoc = find_program('scdoc')
foreach source : run_command(glob, '*.scd', check: true).stdout().split()
  page = source.replace('.scd', '')
  custom_target(input: source, output: page, command: scdoc, feed: true, capture: true,
                install: true, install_dir: get_option('mandir') / 'man' + page.split('.')[-1])
endforeach
