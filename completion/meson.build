install_data('cgperf.bash', rename: 'cgperf',
             install_dir: get_option('datadir') / 'bash-completion/completions')
# Debian's zsh looks in site-functions only below /usr/local.
install_data('_cgperf', install_dir: get_option('datadir') / 'zsh' /
             (get_option('prefix') == '/usr' and import('fs').exists('/etc/debian_version') ?
              'vendor-completions' : 'site-functions'))
