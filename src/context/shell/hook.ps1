if (-not (Test-Path Variable:global:CtrlHook)) {
    $global:CtrlHook = [EventHandler[System.Management.Automation.LocationChangedEventArgs]] {
        if (Test-Path -LiteralPath $global:CtrlProgram) {
            $status = Get-Variable LASTEXITCODE -Scope Global -ValueOnly -ErrorAction Ignore
            & $global:CtrlProgram context --export powershell 2>$null | Out-String | Where-Object Length | Invoke-Expression
            $global:LASTEXITCODE = $status
        }
    }
    $commands = $ExecutionContext.SessionState.InvokeCommand
    $commands.LocationChangedAction = [Delegate]::Combine($commands.LocationChangedAction, $global:CtrlHook)
    Remove-Variable commands
}
