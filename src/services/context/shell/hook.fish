function _ctrl_hook --on-variable PWD
    if test -x "$_ctrl_program"
        $_ctrl_program context --export fish 2>/dev/null | source
    end
end
