@echo off
rem Registers the ODBC driver in the folder "lib" beside this file, as "Keyway". Run it as an administrator.
setlocal
set "drivers=HKLM\SOFTWARE\ODBC\ODBCINST.INI"
set "library=%~dp0lib\keyway_odbc.dll"
if not exist "%library%" goto missing
reg add "%drivers%\Keyway" /v Driver /d "%library%" /f >nul
if errorlevel 1 goto refused
reg add "%drivers%\ODBC Drivers" /v Keyway /d Installed /f >nul
if errorlevel 1 goto refused
echo Registered the driver Keyway.
exit /b 0

:missing
echo There is no driver at "%library%": unpack the whole archive first.
exit /b 1

:refused
echo The driver is not registered: run this as an administrator.
exit /b 1
